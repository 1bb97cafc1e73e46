"""Build the wheel, install it away from the checkout, and run `demo` and `identify` from it.

The dependencies are the calling environment's, so this takes no download but the build backend.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch) / "site"

        def python(*arguments: str | Path) -> str:
            return subprocess.run(
                [sys.executable, *arguments],
                cwd=scratch,
                env=os.environ | {"PYTHONPATH": str(site), "NEUTRONID_CACHE": scratch},
                check=True,
                stdout=subprocess.PIPE,
                text=True,
            ).stdout

        python("-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", scratch, ROOT)
        (wheel,) = Path(scratch).glob("*.whl")
        python("-m", "pip", "install", "--quiet", "--no-deps", "--target", site, wheel)
        location = python("-c", "import neutronid; print(neutronid.__file__)")
        if not Path(location.strip()).is_relative_to(site):
            sys.exit(f"the check would run {location.strip()}, not the wheel")
        python("-m", "neutronid", "demo", "-o", "demo")
        demo = (Path(scratch) / "demo/result.json").read_text(encoding="utf-8")
        options = "--calibration", "Na-22=demo/simulated-na22", "--scintillator", "EJ-309", "--json"
        identified = python("-m", "neutronid", "identify", "demo/simulated-run", *options)
    for result in map(json.loads, (demo, identified)):
        if sorted(result["present"]) != ["alpha-Be", "fission"]:
            sys.exit(f"the wheel says: {result['sentence']}")
    print(f"{wheel.name}: {result['sentence']}")


if __name__ == "__main__":
    main()
