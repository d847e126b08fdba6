"""Reading and decoding in threads, a bounded way ahead of whoever uses the results."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


def read_ahead[T, R](
    read: Callable[[T], R],
    items: Iterable[T],
    threads: int,
    room: int,
    size: Callable[[T], int] = lambda _: 1,
) -> Generator[R]:
    """`map(read, items)`. Items are started early, until their sizes add up to more than `room`."""
    started: deque[tuple[Future[R], int]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            started.append((pool.submit(read, item), size(item)))
            room -= started[-1][1]
            while room < 0:
                future, freed = started.popleft()
                room += freed
                yield future.result()
        while started:
            yield started.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)
