#!/usr/bin/env bash
# The main job. Arguments go to `masresearch reproduce`.
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"
exec masresearch reproduce "$@"
