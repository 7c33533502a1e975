import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from cssim.core import parallel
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


def in_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


class ThreadLimitedBlas(threading.local):
    """Stands for MKL, or OpenBLAS built with OpenMP: each thread starts with a limit of its own."""

    internal_api = "mkl"
    limit = 8

    def get_num_threads(self):
        return self.limit

    def set_num_threads(self, limit):
        self.limit = limit


def test_a_limit_for_each_thread_is_set_and_restored_in_each(monkeypatch):
    blas = ThreadLimitedBlas()
    monkeypatch.setattr(parallel, "_blas_libraries", lambda: [blas])
    monkeypatch.setattr(parallel, "thread_count", lambda: 2)
    both_threads = threading.Barrier(2, timeout=60)

    def limit(_):
        both_threads.wait()
        return blas.limit

    blas.limit = 3
    assert thread_map(limit, range(2)) == [1, 1]
    assert thread_map(lambda _: blas.limit, [0]) == [1]
    with serial_blas():
        assert in_another_thread(lambda: [thread_map(abs, [1, 2]), blas.limit]) == [[1, 2], 8]
    assert blas.limit == 3


def test_the_users_own_limits_work_afterwards_from_any_thread():
    def limited():
        with threadpool_limits(2, "blas"):
            inside = thread_map(lambda _: set(blas_threads()), range(2))
            return inside, set(blas_threads())

    thread_map(abs, range(4))
    assert in_another_thread(limited) == ([{1}, {1}], {2})


def test_the_count_of_threads_follows_joblibs_count_of_cores(monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib treats a container's quota alike.
    assert parallel.thread_count.__wrapped__() == 1
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    assert parallel.thread_count.__wrapped__() == 3
