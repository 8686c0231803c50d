"""Generates the trees and projects to work on. Nothing comes from the network."""

import io
import json
import os
import random
import tarfile
from pathlib import Path

from rig import Rig

COMMIT = "git -c user.name=bench -c user.email=bench@example.invalid -c gc.auto=0 -c maintenance.auto=false commit"


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def empty_files(root: Path, count: int, per_directory: int = 100) -> Path:
    for first in range(0, count, per_directory):
        number = first // per_directory
        directory = root / f"group{number // 100}/dir{number}"
        directory.mkdir(parents=True)
        for index in range(first, min(count, first + per_directory)):
            os.mknod(f"{directory}/file{index}.txt")
    return root


def repository(rig: Rig, root: Path) -> None:
    """Text files of about 2 KB, twelve to a directory: committed, and archived in $BASE/tree.tar."""
    generator = random.Random(1)
    for index in range(rig.scaled(10_000)):
        size = min(60_000, int(generator.lognormvariate(7, 1)))
        write(root / f"src/p{index // 500}/m{index // 12}/f{index}.txt", f"needle\n{generator.randbytes(size).hex()}")
    rig.run(f'git init -q && git add . && {COMMIT} -qm sample && git gc -q && tar -cf "$BASE/tree.tar" src', root)


def c_project(root: Path, units: int) -> None:
    """Every unit includes sixty headers."""
    lines = ["#include <stdio.h>"]
    for index in range(60):
        write(root / f"inc/h{index}.h", f"int f{index}(int);\n")
        lines.append(f'#include "h{index}.h"')
    for index in range(units):
        write(root / f"u{index}.c", "\n".join([*lines, f"int f{index}(int x) {{ return x + {index}; }}\n"]))
    write(root / "Makefile", "CC = gcc\nCPPFLAGS = -Iinc\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n")


def cargo_project(root: Path, crates: int) -> None:
    """A program that uses some libraries of twenty modules each."""
    manifest = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    names = [f"part{index}" for index in range(crates)]
    for name in names:
        write(root / name / "Cargo.toml", manifest.format(name))
        write(root / name / "src/lib.rs", "".join(f"pub mod m{index};\n" for index in range(20)))
        for index in range(20):
            body = f"(0..n).map(|i| (i * {index}).to_string()).collect()"
            write(root / name / f"src/m{index}.rs", f"pub fn list(n: u64) -> Vec<String> {{ {body} }}\n")
    dependencies = "".join(f'{name} = {{ path = "{name}" }}\n' for name in names)
    write(root / "Cargo.toml", f"{manifest.format('sample')}[workspace]\n[dependencies]\n{dependencies}")
    calls = "".join(f'    println!("{{:?}}", {name}::m1::list(3));\n' for name in names)
    write(root / "src/main.rs", f"fn main() {{\n{calls}}}\n")


def npm_project(root: Path, tarballs: Path, packages: int) -> None:
    """Depends on packages of forty files and one command each."""
    dependencies = {}
    for name in (f"part{index}" for index in range(packages)):
        files = {f"lib/d{index % 5}/m{index}.js": f"exports.n = {index};\n" * 100 for index in range(38)}
        files["cli.js"] = "#!/usr/bin/env node\n"
        files["package.json"] = json.dumps({"name": name, "version": "1.0.0", "bin": {name: "cli.js"}})
        with tarfile.open(tarballs / f"{name}.tgz", "w:gz") as archive:
            for path, text in files.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        dependencies[name] = f"file:{tarballs}/{name}.tgz"
    write(root / "package.json", json.dumps({"name": "sample", "version": "1.0.0", "dependencies": dependencies}))
