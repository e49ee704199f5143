"""A folder of src may include only those before it in the top CMakeLists.txt."""

import re

from samples import ROOT

ORDER = re.findall(r"set\(folders (.*)\)", (ROOT / "CMakeLists.txt").read_text())[0].split()
SOURCES = [path for path in (ROOT / "src").rglob("*") if path.suffix in (".h", ".cc")]


def test_every_folder_has_a_place_in_the_order() -> None:
    assert {path.relative_to(ROOT / "src").parts[0] for path in SOURCES} == set(ORDER)


def test_includes_follow_the_order() -> None:
    for path in SOURCES:
        folder = path.relative_to(ROOT / "src").parts[0]
        allowed = {"tilery", *ORDER[: ORDER.index(folder) + 1]}
        assert set(re.findall(r'#include "(\w+)/', path.read_text())) <= allowed, path


def test_only_one_folder_includes_llvm() -> None:
    users = {path.parent.name for path in SOURCES if re.search(r"#include <(llvm|lld)[/-]", path.read_text())}
    assert users == {"llvm"}
