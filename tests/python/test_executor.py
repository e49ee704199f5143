"""The executor, timing and the shared pool's size."""

import os
import signal
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilery
from samples import assert_scores, classifier, parse


@pytest.fixture(scope="module")
def dynamic():
    return tilery.compile(classifier(), dims={"batch": (0, 130)}).load()


@pytest.fixture
def executor(artifact, inputs):
    executor = artifact.load().executor()
    executor.set_input(inputs)
    return executor


def batch_of(size):
    return {
        "x": np.random.default_rng(size).standard_normal((size, 20), np.float32),
        "ids": np.arange(size) % 5,
    }


def test_describes_its_inputs_and_outputs(dynamic):
    executor = dynamic.executor()
    assert (executor.get_num_inputs(), executor.get_num_outputs()) == (2, 1)
    assert (executor.get_input_index("ids"), executor.get_input_name(0)) == (1, "x")
    assert executor.get_output_index("scores") == 0
    assert executor.get_input_info() == (
        {"x": ("batch", 20), "ids": ("batch",)},
        {"x": "float32", "ids": "int64"},
    )
    assert executor.get_output_info() == ({"scores": ("batch", 9)}, {"scores": "float32"})


def test_inputs_are_copied_and_stay(executor, inputs):
    x = np.asfortranarray(inputs["x"])
    executor.set_input("x", x)
    x[:] = np.nan
    inputs["ids"] = np.array([1, 1, 2])
    executor.set_input(1, tilery.array(inputs["ids"]))
    executor.run()
    assert_scores(executor.get_output("scores").numpy(), inputs)
    assert_array_equal(executor.get_input("x"), inputs["x"])

    inputs["ids"], out = np.array([3, 3, 3]), np.zeros((3, 9), np.float32)
    executor.run(ids=inputs["ids"])
    executor.get_output(0, out)
    assert_scores(out, inputs)


def test_results_survive_later_runs_at_any_size(dynamic):
    executor, sizes, results = dynamic.executor(), (7, 7, 0, 1, 130, 7), []
    for size in sizes:
        executor.run(batch_of(size))
        results.append(np.asarray(executor.get_outputs()[0]))
    del executor
    for size, result in zip(sizes, results, strict=True):
        assert_scores(result, batch_of(size))


@pytest.mark.parametrize("size", [0, 1, 7])
def test_zero_copy_uses_the_callers_memory(dynamic, size):
    executor, inputs = dynamic.executor(), batch_of(size)
    memory = np.full(size * 9 + 2, -1, np.float32)
    scores = memory[1:-1].reshape(size, 9)
    for name, value in inputs.items():
        executor.set_input_zero_copy(name, value)
    executor.set_output_zero_copy("scores", scores)
    for _ in range(2):
        inputs["x"] *= 2
        executor.run()
        assert_scores(scores, inputs)
    assert memory[0] == memory[-1] == -1

    with pytest.raises(
        tilery.InvalidInput, match=r"'scores' is float32\[2, 9\], but the memory given for it"
    ):
        executor.run(batch_of(2))
    executor.set_output_zero_copy("scores", None)
    executor.run()
    assert_scores(executor.get_output(0).numpy(), batch_of(2))


def test_an_output_whose_size_the_data_decides():
    executor = tilery.compile(parse("g (float[4] x) => (int64[1, ?] y) { y = NonZero(x) }")).load().executor()
    for values in [0, 1, 0, 1], [0, 0, 0, 0], [1, 1, 1, 0]:
        executor.run(x=np.array(values, np.float32))
        assert_array_equal(executor.get_output(0), np.nonzero(values))


def test_a_sequence_is_one_input_or_output():
    text = """g (seq(float[?]) s, float[2] x) => (seq(float) t, float[2] y) {
        t = SequenceInsert(s, x)
        y = Neg(x)
    }"""
    executor = tilery.compile(parse(text)).load().executor()
    executor.set_input(0, [np.ones(3, np.float32)])
    executor.set_input(1, np.array([4, 5], np.float32))
    executor.run()
    items, negated = executor.get_outputs()
    assert [item.numpy().tolist() for item in items] == [[1, 1, 1], [4, 5]]
    assert_array_equal(negated, [-4, -5])
    with pytest.raises(tilery.Unsupported, match="'s' is a sequence"):
        executor.set_input_zero_copy("s", np.ones(3, np.float32))


def test_a_model_takes_tensors_of_a_type_that_numpy_lacks():
    model = tilery.compile(parse("g (bfloat16[3] x) => (float[3] y) { y = Cast<to=1>(x) }")).load()
    result = model.run({"x": tilery.array(np.array([1, -2, 0.5], ml_dtypes.bfloat16))})["y"]
    assert isinstance(result, np.ndarray)
    assert_array_equal(result, [1, -2, 0.5])


def floats(shape, offset=0):
    return np.ndarray(shape, np.float32, bytearray(1000), offset)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda e: e.set_input("y", 0), "no input 'y'; the model has 'x', 'ids'"),
        (lambda e: e.run(y=0), "no input 'y'; the model has 'x', 'ids'"),
        (lambda e: e.run(floats(3)), "must be a dict"),
        (lambda e: e.set_input(-1, 0), "no input -1"),
        (lambda e: e.set_input("x"), "needs a value"),
        (lambda e: e.set_input(0, floats((3, 20)), x=floats((3, 20))), "given twice"),
        (lambda e: e.get_output("logits"), "no output 'logits'; the model has 'scores'"),
        (lambda e: e.get_output(0), "no value until a run succeeds"),
        (lambda e: e.set_input("x", np.zeros((3, 20))), r"is float32\[3, 20\], but was given float64"),
        (lambda e: e.set_input_zero_copy("x", floats((3, 20)).view(np.int32)), "was given int32"),
        (lambda e: e.set_input_zero_copy("x", floats((20, 3))), r"was given float32\[20, 3\]"),
        (lambda e: e.set_input_zero_copy("x", floats((20, 3)).T), "input 'x': .* not dense"),
        (lambda e: e.set_output_zero_copy(0, floats((3, 9), 1)), "output 'scores': .* not aligned"),
        (lambda e: e.set_output_zero_copy(0, tilery.wrap(bytes(108)).view((3, 9), "float32")), "read-only"),
        (lambda e: e.run(ids=np.array([0, 0, 99])), "lookup"),
        (lambda e: e.benchmark(number=0), "number must be from 1"),
        (lambda e: e.benchmark(min_repeat_ms=float("nan")), "min_repeat_ms must be from 0"),
        (lambda e: e.benchmark(cooldown_interval_ms="1"), "must be a number"),
        (lambda e: e.benchmark(cache_flush_bytes=2**62), "out of memory"),
        (lambda e: e.benchmark(f_preproc="flush"), "must be a function"),
        (lambda e: e.benchmark(f_preproc=e.run), "the executor is in use"),
    ],
)
def test_bad_input_is_named_and_does_no_harm(executor, inputs, action, message):
    with pytest.raises(tilery.InvalidInput, match=message):
        action(executor)
    executor.run(ids=inputs["ids"])
    assert_scores(executor.get_output(0).numpy(), inputs)


def test_sizes_must_agree_only_when_it_runs(dynamic):
    executor = dynamic.executor()
    executor.set_input(x=batch_of(2)["x"])
    with pytest.raises(tilery.InvalidInput, match="'ids' has not been set"):
        executor.run()
    with pytest.raises(tilery.InvalidInput, match="makes the dimension 'batch' 2"):
        executor.run(ids=np.zeros(3, np.int64))


def test_each_thread_has_its_own(dynamic):
    def work(size):
        executor = dynamic.executor()
        for _ in range(20):
            executor.run(batch_of(size))
            assert_scores(executor.get_output(0).numpy(), batch_of(size))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(0, 130, 17)))


@pytest.mark.parametrize("options", [{}, {"end_to_end": True}, {"cache_flush_bytes": 100_001}])
def test_benchmark_agrees_with_the_statistics_module(executor, options):
    repeats = []
    result = executor.benchmark(number=3, repeat=6, f_preproc=lambda: repeats.append(1), **options)
    times = result.results
    assert (len(times), len(repeats), result.number) == (6, 6, 3)
    assert (result.min, result.max, result.p99) == (min(times), max(times), max(times))
    expected = statistics.mean(times), statistics.median(times), statistics.pstdev(times)
    assert (result.mean, result.median, result.std) == pytest.approx(expected, rel=1e-9, abs=1e-18)
    assert str(result).splitlines()[1].split()[0] == f"{1000 * result.mean:.4f}"


def test_time_evaluator(dynamic):
    inputs = batch_of(5)
    result = dynamic.time_evaluator(number=1, repeat=2, min_repeat_ms=2)(inputs["x"], ids=inputs["ids"])
    assert len(result.results) == 2
    assert result.results[-1] * result.number >= 0.002 - 1e-12
    with pytest.raises(tilery.InvalidInput, match="no function 'forward'; the model has 'main'"):
        dynamic.time_evaluator("forward")
    with pytest.raises(tilery.InvalidInput, match="'x' is given twice"):
        dynamic.time_evaluator()(inputs["x"], **inputs)


@pytest.mark.parametrize("options", [{"number": 10**9}, {"cooldown_interval_ms": 10**7}])
def test_a_signal_ends_a_benchmark(executor, options):
    def stop(*_):
        raise InterruptedError

    previous = signal.signal(signal.SIGUSR1, stop)
    timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGUSR1))
    try:
        with pytest.raises(InterruptedError):
            timer.start()
            executor.benchmark(**options)
    finally:
        timer.join()
        signal.signal(signal.SIGUSR1, previous)


def test_the_shared_pool_changes_size_under_a_loaded_model(artifact, inputs):
    cores, shared, private = tilery.num_threads(), artifact.load(), artifact.load(threads=2)
    try:
        for threads in 5, 1, 3:
            tilery.set_num_threads(threads)
            assert (tilery.num_threads(), shared.threads, private.threads) == (threads, threads, 2)
            assert_scores(shared.run(inputs)["scores"], inputs)
        with pytest.raises(tilery.InvalidInput, match="threads must be from 1"):
            tilery.set_num_threads(0)
    finally:
        tilery.set_num_threads(None)
    assert tilery.num_threads() == cores


def test_a_model_is_on_a_device(artifact):
    assert artifact.load(device="cpu").device == "cpu0"
    with pytest.raises(tilery.Unsupported, match="compiled for cpu, so it cannot run on 'cuda:0'"):
        artifact.load(device="cuda:0")
