"""Rules for the layout of src. A folder may include only those before it in the top CMakeLists.txt."""

import re
from collections import defaultdict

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


def test_private_names_are_not_repeated_in_a_folder() -> None:
    """Its sources are compiled in batches, where one file's function could take another file's calls."""
    declarator = r"(?!using|template|namespace|[_#])\S[^=(){}\n]*[ &*]"
    definition = rf"^(?:struct |class |enum class |{declarator})(\w+)(?:\(| =| ?\{{)"
    homes = defaultdict(set)
    for path in SOURCES:
        text = path.read_text()
        scope = path.relative_to(ROOT / "src").parts[0], *re.findall(r"^namespace (\S+) \{", text, re.M)
        for private in re.findall(r"^namespace \{$(.*?)^\}  // namespace$", text, re.M | re.S):
            for name in re.findall(definition, private, re.M):
                homes[scope, name].add(path.name)
    assert len(homes) > 1000
    assert {name: files for (_, name), files in homes.items() if len(files) > 1} == {}
