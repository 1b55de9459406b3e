"""Writes static registries into a folder: registry.py FOLDER URL.

Each has the packages `one` and `two`, so that the owner can fetch one and the sandbox the other.
"""

import base64
import hashlib
import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path

folder, url = Path(sys.argv[1]), sys.argv[2]


def publish(path, content):
    file = folder / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def zip_of(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def npm(name, version, program):
    manifest = {"name": name, "version": version, "bin": {name.split("/")[-1]: program}}
    tarball = tar_of({
        "package/package.json": json.dumps(manifest),
        f"package/{program}": f"#!/usr/bin/env node\nconsole.log('{name} {version}')\n",
    })
    path = f"npm/{name}/-/{name.split('/')[-1]}-{version}.tgz"
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()
    manifest["dist"] = {
        "tarball": f"{url}/{path}",
        "integrity": integrity,
        "shasum": hashlib.sha1(tarball).hexdigest(),
    }
    publish(path, tarball)
    publish(f"npm/{name}/{version}", json.dumps(manifest))
    publish(f"npm/{name}/index", json.dumps({
        "name": name,
        "dist-tags": {"latest": version},
        "versions": {version: manifest},
        "time": {version: "2020-01-01T00:00:00.000Z"},
    }))


def pypi(name):
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}.py": f"def main(): print('{name} 1.0')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    wheel, file = zip_of(files), f"{name}-1.0-py3-none-any.whl"
    publish(f"pypi/{file}", wheel)
    digest = hashlib.sha256(wheel).hexdigest()
    publish(f"pypi/{name}/index.html", f'<a href="../{file}#sha256={digest}">{file}</a>')


def cargo(name):
    crate = tar_of({
        f"{name}-1.0.0/Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\n',
        f"{name}-1.0.0/src/lib.rs": "",
    })
    publish("cargo/config.json", json.dumps({"dl": f"{url}/cargo/files"}))
    publish(f"cargo/files/{name}/1.0.0/download", crate)
    publish(f"cargo/3/{name[0]}/{name}", json.dumps({
        "name": name,
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": hashlib.sha256(crate).hexdigest(),
    }))


def go(name):
    module = f"acme.test/{name}"
    publish(f"go/{module}/@v/list", "v1.0.0\n")
    publish(f"go/{module}/@v/v1.0.0.info", '{"Version": "v1.0.0"}')
    publish(f"go/{module}/@v/v1.0.0.mod", f"module {module}\n")
    publish(f"go/{module}/@v/v1.0.0.zip", zip_of({f"{module}@v1.0.0/a.go": f"package {name}\n"}))


def maven(name):
    pom = (
        "<project><modelVersion>4.0.0</modelVersion><groupId>acme</groupId>"
        f"<artifactId>{name}</artifactId><version>1</version><packaging>pom</packaging></project>"
    )
    path = f"maven/acme/{name}/1/{name}-1"
    publish(f"{path}.pom", pom)
    publish(f"{path}.pom.sha1", hashlib.sha1(pom.encode()).hexdigest())
    publish(f"{path}.jar", zip_of({name: ""}))


for package in ["one", "two"]:
    npm(f"@acme/{package}", "1.0.0", "main.js")
    for write in [pypi, cargo, go, maven]:
        write(package)

# What corepack fetches, and what `playwright install ffmpeg` does.
for release in ["9.0.1", "9.0.2"]:
    npm("pnpm", release, "bin/pnpm.cjs")
publish("ffmpeg.zip", zip_of({"ffmpeg-linux": "", "ffmpeg-mac": ""}))
