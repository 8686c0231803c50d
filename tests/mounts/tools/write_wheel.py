import os
import zipfile

from prelude import OUT

files = {
    "greeter/__init__.py": "def main(): print('hello')",
    "greeter-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n",
    "greeter-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "greeter-1.0.dist-info/entry_points.txt": "[console_scripts]\ngreet = greeter:main\n",
    "greeter-1.0.dist-info/RECORD": "",
}
files["greeter-1.0.dist-info/RECORD"] = "".join(f"{name},,\n" for name in files)
os.mkdir(f"{OUT}/wheels")
with zipfile.ZipFile(f"{OUT}/wheels/greeter-1.0-py3-none-any.whl", "w") as wheel:
    for name, content in files.items():
        wheel.writestr(name, content)
