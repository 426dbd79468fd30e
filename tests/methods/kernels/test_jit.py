from studyweave_methods.kernels.jit import kernel


def test_a_kernel_that_cannot_be_cached_is_compiled_in_memory():
    # A function without a file has no cache folder, like one in a read-only install without a home.
    assert kernel(eval("lambda number: 2 * number"))(21) == 42
