"""Print cargo's arguments for each published crate with no feature, and then with each feature alone."""

import json
import subprocess

metadata = json.loads(subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version", "1"]))
for package in metadata["packages"]:
    if package["publish"] != []:
        bare = f"--package {package['name']} --no-default-features"
        print(bare)
        for feature in sorted(package["features"].keys() - {"default"}):
            print(f"{bare} --features {feature}")
