"""Checks that a folder includes only folders below it, and that neither headers nor the Python
package's modules include each other in a circle."""

import ast
import graphlib
import re
import sys
from pathlib import Path

# From the top down. Folders in one row do not include each other.
ORDER = [
    ["client", "examples"],
    ["daemon"],
    ["http"],
    ["control"],
    ["pipeline"],
    ["source", "output"],
    ["alarm"],
    ["calc", "telemetry"],
    ["cpu", "cuda", "plugin"],
    ["measure"],
    ["roi"],
    ["imageio"],
    ["frame"],
    ["wire", "net"],
    ["config"],
    ["base"],
    ["roicast"],  # The public header, in src/include.
]
RANK = {folder: rank for rank, row in enumerate(ORDER) for folder in row}

# The clients are built on machines that have none of the daemon's libraries.
FOR_CLIENTS = ("client/", "wire/", "base/", "net/address.")

V4L2_HEADER = re.compile(r"^\s*#\s*include <(linux/videodev2|linux/v4l2|libv4l)", re.M)


def modules_imported_by(path):
    """The package's own modules, including those that are imported only for type checking."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            base = ".".join(filter(None, ["roicast" * node.level, node.module]))
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for package, module, *_ in (f"{name}.".split(".") for name in names):
            if package == "roicast":
                yield module if (path.parent / f"{module}.py").exists() else "__init__"


def circle_in(graph, problem):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield f"{problem}: {' -> '.join(error.args[1])}"


def problems_in(root):
    includes = {}
    for path in sorted([*root.glob("src/**/*"), *root.glob("cuda/*")]):
        if path.suffix in (".c", ".cc", ".h", ".cu", ".cuh"):
            name = str(path.relative_to(root)).removeprefix("src/")
            name = name.removeprefix("include/")
            includes[name] = re.findall(r'^\s*#\s*include "([^"]+)"', path.read_text(), re.M)
            if V4L2_HEADER.search(path.read_text()) and not name.startswith("source/v4l2/"):
                yield f"{name}: includes a V4L2 header, which only source/v4l2/ may"

    for name, headers in includes.items():
        folder = name.split("/")[0]
        if folder not in RANK:
            yield f"{name}: its folder has no place in the order"
            continue
        for header in headers:
            other = header.split("/")[0]
            if folder == "examples" and "/" not in header:
                continue  # An example is copied elsewhere, so it names its own files alone.
            if other != folder and RANK.get(other, -1) <= RANK[folder]:
                yield f"{name}: includes {header}, which is not below {folder}/"
            elif re.match(r"source/.+/", header) and Path(header).parent != Path(name).parent:
                yield f"{name}: includes {header}, which is private to that type of source"
            elif name.startswith(FOR_CLIENTS) and not header.startswith(FOR_CLIENTS):
                yield f"{name}: includes {header}, which is the daemon's"
            elif name.startswith("client/lib/") and header.startswith("client/ctl/"):
                yield f"{name}: includes {header}, which is not below client/lib/"
    yield from circle_in(includes, "headers include each other")

    modules = root.glob("src/client/python/roicast/*.py")
    imports = {path.stem: set(modules_imported_by(path)) for path in modules}
    yield from circle_in(imports, "Python modules import each other")


if __name__ == "__main__":
    sys.exit("\n".join(problems_in(Path(__file__).parent.parent)) or None)
