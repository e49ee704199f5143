"""Trees of modules, and the libraries that they export as."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import tilery
from op_harness import random
from programs import run
from samples import BUILD, ROOT, parse
from tilery import modules

pytestmark = pytest.mark.usefixtures("folder")

HEAD = "int32_t {}(void* const* buffers, const int64_t* dims, const void* threads)"


def c_function(name: str, body: str = "return 0;", before: str = "") -> str:
    return f"#include <stdint.h>\n{before}\n{HEAD.format(name)} {{ {body} }}\n"


def object_file(text: str) -> Path:
    Path("own.c").write_text(text)
    run("cc", "-c", "-fPIC", "own.c", "-o", "own.o")
    return Path("own.o")


def tree() -> modules.Module:
    scale = c_function(
        "scale",
        "for (int64_t i = 0; i < dims[0]; ++i) ((float*)buffers[0])[i] *= sinf(factors[i % 2]); return 0;",
        "#include <math.h>\nextern const float factors[];",
    )
    throws = c_function(
        "count",
        "try { throw std::to_string(dims[0]); } catch (const std::string& s) { return s != five; }",
        '#include <string>\nstatic const std::string five = "5";\nextern "C"',
    )
    root = modules.source(scale, ["scale"])
    shared = modules.constants({"factors": np.float32([1, -2]), "nothing": b""})
    counter = modules.source(throws, ["count"], "cc")
    counter.import_module(shared)
    for module in (
        counter,
        shared,
        modules.static_library(object_file(c_function("seven", "return 7;")), ["seven"]),
        modules.device_code(b"\0any bytes\xff", "cubin", ["on_device"]),
        modules.compiled(parse("g (float[5] x) => (float[5] y) { y = Neg(x) }"), "negate"),
    ):
        root.import_module(module)
    return root


def outline(module: modules.Module) -> tuple:
    return (
        module.kind,
        module.format,
        module.functions,
        module.is_dso_exportable,
        [*map(outline, module.imports)],
    )


def test_a_module_knows_its_functions_before_they_can_be_called() -> None:
    root = tree()
    assert [(each.kind, each.format, each.is_dso_exportable) for each in root.imports] == [
        ("source", "cc", True),
        ("constants", "bin", False),
        ("static_library", "o", True),
        ("device", "cubin", False),
        ("compiled", "o", True),
    ]
    assert root.implements_function("scale") and not root.implements_function("seven")
    assert root.implements_function("seven", query_imports=True) and not root.implements_function("six", True)
    assert b"sinf" in root.contents
    with pytest.raises(tilery.InvalidInput, match="once its module is exported and loaded"):
        root["seven"]


@pytest.mark.parametrize("name", ["a tree.so", "tree.o"])
def test_loading_brings_the_tree_back(name: str) -> None:
    root = tree()
    root.export_library(name)
    loaded = modules.load_module(name)
    assert outline(loaded) == outline(root)
    assert loaded.imports[1].constants == {"factors": np.float32([1, -2]).tobytes(), "nothing": b""}
    assert loaded.imports[3].contents == b"\0any bytes\xff"

    x, y = random(5), np.empty(5, np.float32)
    loaded["negate_invoke"](x, y)
    loaded["scale"](y, dims=[5])
    np.testing.assert_allclose(y, -x * np.sin([1, -2, 1, -2, 1]), rtol=1e-6)
    loaded["count"](dims=[5])
    with pytest.raises(tilery.InvalidInput, match="'seven' failed with the status 7"):
        loaded["seven"]()
    with pytest.raises(tilery.InvalidInput, match="code for a device"):
        loaded["on_device"]
    with pytest.raises(tilery.InvalidInput, match="has no function 'seven'"):
        loaded.get_function("seven")
    with pytest.raises(tilery.InvalidInput, match="cannot be exported again"):
        loaded.export_library("again.so")


def test_a_bare_object_file_is_linked_first() -> None:
    loaded = modules.load_module(object_file(c_function("set", "*(int8_t*)buffers[0] = -3; return 0;")))
    x = np.zeros(1, np.int8)
    loaded["set"](x)
    assert (loaded.kind, loaded.functions, x[0]) == ("static_library", ("set",), -3)


def test_a_file_that_is_exported_again_loads_anew() -> None:
    for status in 1, 2:
        modules.source(c_function("f", f"return {status};"), ["f"]).export_library("same.so")
        with pytest.raises(tilery.InvalidInput, match=f"status {status}"):
            modules.load_module("same.so")["f"]()


def test_an_artifacts_code_is_an_exported_tree(artifact: tilery.Artifact) -> None:
    loaded = modules.load_module(zipfile.ZipFile("model.tly").extract("variants/0/code.so"))
    assert loaded.functions == tuple(kernel["name"] for kernel in artifact.report["kernels"])


def test_a_system_library_registers_its_functions() -> None:
    root = modules.source(c_function("answer", "return 42;"), ["answer"])
    root.export_library("answer.o", system_lib=True)
    tilery.emit(
        parse("g (int32 x) => (int32 y) { y = Neg(x) }"), "net", "static", "llvm -system-lib", name="net"
    )
    Path("main.c").write_text("""
        #include <stdio.h>
        #include <tilery/runtime.h>
        int main(void) {
          tilery_function answer, net, missing;
          int32_t x = 5, y = 0;
          void* buffers[] = {&x, &y};
          if (tilery_system_function("answer", &answer)) return 1;
          if (tilery_system_function("net_invoke", &net)) return 1;
          if (net(buffers, NULL, NULL) || !tilery_system_function("other", &missing)) return 2;
          printf("%d %d %s", answer(NULL, NULL, NULL), y, tilery_last_error());
        }""")
    flags = run("pkg-config", "--libs", "net", PKG_CONFIG_PATH="net").split()
    runtime = [f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-ltilery_runtime"]
    run("cc", "main.c", "answer.o", *flags, *runtime, "-o", "main")
    assert run("./main") == "42 -5 no function 'other' has registered itself"


def test_an_import_cycle_is_refused() -> None:
    a, b, c = (modules.source(c_function(name), [name]) for name in "abc")
    a.import_module(b)
    b.import_module(c)
    for importer in a, c:
        with pytest.raises(tilery.InvalidInput, match="cycle"):
            importer.import_module(a)
    assert not c.imports


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: modules.source(c_function("f"), ["f"]), "the symbol 'f' is defined twice"),
        (lambda: modules.constants({"f": b"1"}), "the symbol 'f' is defined twice"),
        (lambda: modules.source(c_function("f") + c_function("g"), ["g"]), "duplicate symbol: f"),
        (lambda: modules.source(c_function("g"), ["h"]), "the source does not define the function 'h'"),
        (lambda: modules.source(c_function("g"), ["g"], "cc"), "does not define the function 'g'"),
        (lambda: modules.source("no C at all", []), "(?s)could not compile.*no C at all"),
        (lambda: modules.source("", [], "rs"), "not 'rs'"),
        (lambda: modules.source("", ["a b"]), "'a b' is not an identifier"),
        (lambda: modules.source("", "f"), "not one string"),
        (
            lambda: modules.static_library(object_file(c_function("kernel")), ["kernal"]),
            "'kernal'; did you mean 'kernel'",
        ),
        (lambda: modules.static_library(object_file("int g;"), ["g"]), "does not define the function 'g'"),
        (lambda: modules.static_library(object_file(c_function("g")), []), "needs the names"),
        (lambda: modules.static_library(object_file(c_function("g")).read_bytes()[:99], ["g"]), "damaged"),
        (lambda: modules.static_library(b"text", ["g"]), "not an ELF object"),
        (lambda: modules.static_library("missing.o", ["g"]), "cannot read 'missing.o'"),
    ],
)
def test_a_bad_module_is_refused_and_the_old_library_stays(other, message: str) -> None:
    Path("old.so").write_text("old")
    root = modules.source(c_function("f"), ["f"])
    with pytest.raises(tilery.InvalidInput, match=message):
        root.import_module(other())
        root.export_library("old.so")
    assert Path("old.so").read_text() == "old"


def test_a_library_that_cannot_load_says_why() -> None:
    modules.source(c_function("f", "return absent();", "int absent(void);"), ["f"]).export_library("f.so")
    whole = Path("f.so").read_bytes()
    Path("cut.so").write_bytes(whole[: len(whole) // 2])
    Path("later.so").write_bytes(whole.replace(b"TLYM\1", b"TLYM\2"))
    run("cc", "-shared", object_file("int x;"), "-o", "foreign.so")
    for name, message in {
        "f.so": "undefined symbol: absent",
        "cut.so": "damaged",
        "later.so": "has version 2",
        "foreign.so": "not a library that Tilery exported",
        "model.tly": "no ELF file",
    }.items():
        with pytest.raises(tilery.Error, match=f"'{name}'.*{message}"):
            modules.load_module(name)
