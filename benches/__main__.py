"""Runs every timing benchmark: `python -m benches`. It takes about half an hour."""

import subprocess
import sys

for name in ("speed", "jobs", "scaling", "published_speed", "coefficient_speed"):
    print(f"\n# {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benches.{name}"], check=True)
