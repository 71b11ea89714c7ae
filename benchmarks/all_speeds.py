"""Every benchmark of speed in turn, each beside its peer. Run it on an idle machine. Arguments go to each."""

import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    this, failed = Path(__file__), []
    for script in sorted(this.parent.glob("[!_]*.py")):
        if "speed" in script.stem and script.name != this.name:
            print(f"\n== {script.name}", flush=True)
            if subprocess.run([sys.executable, script, *sys.argv[1:]]).returncode:
                failed.append(script.name)
    if failed:
        sys.exit(f"These did not finish: {', '.join(failed)}.")
