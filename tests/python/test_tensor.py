"""Tensors, with NumPy as the oracle and as the other side of DLPack."""

import ctypes
import gc
import mmap
import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilery

NUMPY_TYPES = ["bool", "float16", "float32", "float64"] + [
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
]
OTHER_TYPES = ["bfloat16", "float8_e4m3fn", "float8_e5m2fnuz", "float4_e2m1fn", "int4", "uint2"]
SHAPES = [(), (0,), (1,), (3, 0, 2), (7, 1, 3)]


def sample(shape, dtype="float32"):
    return np.random.default_rng(0).integers(0, 4, shape).astype(getattr(ml_dtypes, dtype, dtype))


class Legacy:
    """A producer from before DLPack 1."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()


@pytest.mark.parametrize("dtype", NUMPY_TYPES + OTHER_TYPES)
def test_copies_keep_every_type_and_shape(dtype):
    for shape in SHAPES:
        expected = sample(shape, dtype)
        tensor = tilery.array(expected.T).copyto("cpu:0", "huge_pages")
        assert (tensor.shape, tensor.dtype, tensor.nbytes) == (shape[::-1], dtype, expected.nbytes)
        assert (tensor.device, tensor.mem_scope) == ("cpu0", "huge_pages")
        for result in tensor.numpy(), np.asarray(tilery.from_dlpack(tensor)):
            assert result.dtype == expected.dtype
            assert_array_equal(result, expected.T)


@pytest.mark.parametrize("dtype", NUMPY_TYPES)
@pytest.mark.parametrize("through", [lambda source: source, Legacy])
def test_dlpack_shares_memory_both_ways(dtype, through):
    for shape in SHAPES:
        original = sample(shape, dtype)
        tensor = tilery.from_dlpack(through(original))
        back = np.from_dlpack(through(tensor))
        assert (tensor.dtype, back.dtype, back.shape) == (dtype, original.dtype, shape)
        assert_array_equal(back, original)
        assert np.shares_memory(back, original) == (original.size > 0)


@pytest.mark.parametrize("share", [tilery.wrap, tilery.from_dlpack])
def test_the_owner_lives_exactly_as_long_as_its_last_user(share):
    owner = np.arange(6.0)
    alive = weakref.ref(owner)
    tensor = share(owner)
    tail, unused_capsule = np.from_dlpack(tensor.view(2, relative_byte_offset=32)), tensor.__dlpack__()
    del owner, tensor
    gc.collect()
    assert_array_equal(tail, [4, 5])
    del tail
    assert alive() is not None
    del unused_capsule
    assert alive() is None


def test_what_shares_and_what_copies():
    tensor = tilery.empty((2, 3), np.int16).copyfrom(np.ones((2, 3), ">i2"))
    shared = np.asarray(tensor)
    assert shared.ctypes.data % 64 == 0
    copies = tensor.numpy(), np.array(tensor), np.from_dlpack(tensor, copy=True), tilery.array(tensor)
    copies += (pickle.loads(pickle.dumps(tensor)),)
    shared += 1
    for copy in copies:
        assert_array_equal(copy, np.ones((2, 3)))
    target = np.zeros((2, 3), np.int16)
    tensor.copyto(target)
    assert_array_equal(target, np.full((2, 3), 2))


def test_views_agree_with_numpy_and_may_overlap():
    expected = np.arange(12, dtype=np.int32)
    tensor = tilery.array(expected)
    assert_array_equal(tensor.view((5, 3), "uint16", 6), np.ndarray((5, 3), np.uint16, expected, 6))
    tensor.view(9, relative_byte_offset=8).copyfrom(tensor.view(9))
    expected[2:11] = expected[:9].copy()
    assert_array_equal(tensor, expected)


def test_wraps_a_mapping_and_a_raw_address():
    mapping = mmap.mmap(-1, 4096)
    tilery.wrap(mapping).view(2, "uint16", 2).copyfrom(np.array([1, 2], np.uint16))
    assert mapping[:8] == b"\0\0\1\0\2\0\0\0"
    owner = np.array([1.5, -2], np.float32)
    assert_array_equal(tilery.wrap((ctypes.c_float * 2).from_address(owner.ctypes.data)), owner)


def test_read_only_memory_stays_so():
    frozen = np.frombuffer(b"abcd", np.uint8)
    for tensor in tilery.wrap(b"abcd"), tilery.from_dlpack(frozen), tilery.wrap(frozen).view(4):
        assert tensor.read_only
        assert not np.asarray(tensor).flags.writeable and not np.from_dlpack(tensor).flags.writeable
        with pytest.raises(tilery.InvalidInput, match="read-only"):
            tensor.copyfrom(frozen)
        with pytest.raises(BufferError, match="read-only"):
            tensor.__dlpack__()


def test_a_capsule_serves_once():
    capsule = np.arange(3).__dlpack__()
    assert_array_equal(tilery.from_dlpack(capsule), [0, 1, 2])
    with pytest.raises(tilery.InvalidInput, match="has been used"):
        tilery.from_dlpack(capsule)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: tilery.empty((2, -1)), "a size must be from 0"),
        (lambda: tilery.empty(2.5), "must be an integer"),
        (lambda: tilery.empty((2**40, 2**40)), "too large"),
        (lambda: tilery.empty(2**60), "out of memory"),
        (lambda: tilery.empty([1] * 65), "65 axes"),
        (lambda: tilery.empty(1, "complex64"), "no element type 'complex64'"),
        (lambda: tilery.empty(np.array(1), None), "no element type None"),
        (lambda: tilery.empty(1, "floot"), "no element type 'floot'"),
        (lambda: tilery.empty(1, mem_scope="texture"), "it has 'global', 'huge_pages'"),
        (lambda: tilery.empty(4).view(5), "needs 20 bytes"),
        (lambda: tilery.empty(4).view(1, relative_byte_offset=2), "not aligned to 4"),
        (lambda: tilery.empty(4).copyfrom(np.zeros(4)), r"float64\[4\] into float32\[4\]"),
        (lambda: tilery.array(["a"]), "has type <U1"),
        (lambda: tilery.wrap([1, 2]), "cannot use a list"),
        (lambda: tilery.wrap(np.zeros(2, ">f4")), "byte order"),
        (lambda: tilery.wrap(np.frombuffer(bytes(9), np.int64, offset=1)), "not aligned to 8"),
        (lambda: tilery.from_dlpack(np.zeros((2, 3)).T), "not dense"),
        (lambda: tilery.from_dlpack("text"), "no DLPack capsule"),
        (lambda: tilery.Tensor(np.zeros(1)), "make a tensor with"),
    ],
)
def test_bad_input_is_named(action, message):
    with pytest.raises(tilery.InvalidInput, match=message):
        action()


def test_what_tilery_lacks_is_unsupported():
    with pytest.raises(tilery.Unsupported, match="no device 'cuda'; this runtime has cpu0"):
        tilery.empty(1, device="cuda")
    with pytest.raises(tilery.Unsupported, match="code 5"):
        tilery.from_dlpack(np.zeros(1, np.complex64))
    with pytest.raises(BufferError, match="is on cpu0"):
        tilery.empty(1).__dlpack__(dl_device=(2, 0))
