import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from cssim.core.linalg import complete_rows, inner, product
from cssim.core.parallel import serial_blas, thread_map


def blas_threads():
    return [
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    ]


def test_results_keep_their_order_and_calls_may_nest():
    table = thread_map(lambda a: thread_map(lambda b: a * b, range(4)), range(9))
    assert table == [[a * b for b in range(4)] for a in range(9)]


def test_an_error_reaches_the_caller_and_blas_is_restored():
    before = blas_threads()
    with pytest.raises(ZeroDivisionError), serial_blas():
        assert 1 in blas_threads()
        thread_map(lambda k: 1 / k, [3, 2, 0, 1])
    assert blas_threads() == before


@pytest.mark.parametrize("unit", [1, 1 + 2j])
def test_shared_out_products_match_numpy(unit):
    rng = np.random.default_rng(0)
    A, B = rng.random((900, 200)) * unit + 1, rng.random((900, 90)) * unit - 1
    np.testing.assert_allclose(product(A, B[:200]), A @ B[:200])
    np.testing.assert_allclose(inner(A, B), A.conj().T @ B)
    np.testing.assert_allclose(inner(A, A), A.conj().T @ A)


def test_completed_rows_are_orthonormal():
    rows = complete_rows(np.linalg.qr(np.arange(12.0).reshape(6, 2) + 1j)[0].T, 6)
    np.testing.assert_allclose(rows @ rows.conj().T, np.eye(6), atol=1e-12)


def test_threads_share_the_callers_floating_point_state():
    def state(_):
        time.sleep(0.002)
        return np.geterr()["divide"]

    with np.errstate(divide="raise"):
        assert set(thread_map(state, range(8))) == {"raise"}
