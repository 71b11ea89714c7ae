"""What a user's folder holds: profiles, the workspace, study files, trained sentries, `init` and `reproduce`."""
