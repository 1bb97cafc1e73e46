"""How time and memory grow with a run, whether `watch` keeps up, and what a second worker adds.

The run is simulated, and held in memory where there is room. Start-up and compilation are left
out. Memory is the whole resident set, with the mapped pages of the input.
"""

import argparse
import multiprocessing
import shutil
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import neutronid
from benchmarks._cluster import cluster
from benchmarks._long_run import RECORD, Source, release

WATCHED_PER_S = 500_000


def sampled_memory():
    """A list that goes on filling with (time, megabytes)."""
    samples, process = [], psutil.Process()

    def sample():
        while True:
            samples.append((time.monotonic(), process.memory_info().rss / 1e6))
            time.sleep(0.02)

    threading.Thread(target=sample, daemon=True).start()
    return samples


def reduce_s(source, run, repeats=3, **options):
    output, times_s = run.with_name("out"), []
    for _ in range(repeats):
        started = time.perf_counter()
        neutronid.reduce(run, detector=source.detector, output=output, **options)
        times_s.append(time.perf_counter() - started)
        shutil.rmtree(output)
    return min(times_s)


def reduced(source, run):
    memory = sampled_memory()
    return reduce_s(source, run), max(megabytes for _, megabytes in memory)


def watched(source, run, is_ready):
    """The events counted, and at each update its time and the events still to be read."""
    settings = {"detector": source.detector, "scintillator": "EJ-309", "idle_s": 3}
    neutronid.watch(source.block, output=run.with_name("warm"), **settings)
    memory, updates = sampled_memory(), []

    def note(state):
        is_ready.set()
        if state.reduction:
            written = sum(path.stat().st_size for path in run.rglob("*.BIN")) // RECORD.itemsize
            updates.append((time.monotonic(), written - state.reduction.events))

    output = run.with_name("watched")
    state = neutronid.watch(run, output=output, keep_going=True, on_update=note, **settings)
    shutil.rmtree(output)
    return state.reduction.events, np.array(updates), np.array(memory)


def fresh_process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def follow(source, run, gigabytes):
    waiting = source.begin(run.with_name("waiting"))
    written = source.write(waiting, gigabytes)
    with fresh_process() as process, multiprocessing.get_context("spawn").Manager() as manager:
        is_ready = manager.Event()
        watch = process.submit(watched, source, run, is_ready)
        while not (is_ready.wait(0.1) or watch.done()):
            pass
        started = time.monotonic()
        release(waiting, run, WATCHED_PER_S)
        ended = time.monotonic()
        counted, updates, memory = watch.result()
    rate_per_s = written / (ended - started)

    def by_thirds(samples, form):
        edges = np.linspace(started, ended, 4)
        thirds = (samples[np.digitize(samples[:, 0], edges) == third, 1] for third in (1, 2, 3))
        return ", ".join(format(third.max(initial=0), form) for third in thirds)

    caught_up_s = max(updates[updates[:, 1] > 0, 0].max(initial=0), ended)
    caught_up_s = updates[updates[:, 0] > caught_up_s, 0].min() - ended
    print(f"watch: {counted:,} of {written:,} events, arriving at {rate_per_s:,.0f} a second")
    print(f"  (target {WATCHED_PER_S:,}); all read {caught_up_s:.1f} s after the last arrived")
    print(f"  furthest behind in each third: {by_thirds(updates / (1, rate_per_s), '.1f')} s")
    print(f"  most memory in each third: {by_thirds(memory, '.0f')} MB (target: no growth)")


def on_cluster(source, run, workers):
    """Also prints the work that no worker can share, which bounds a larger cluster."""
    with cluster(run.with_name("cluster"), workers) as dask:
        scheduler, ends = psutil.Process(dask.scheduler.pid), []

        def note(task, done, total):
            if done in (1, total):
                ends.append((done, time.process_time(), sum(scheduler.cpu_times()[:2])))

        seconds = reduce_s(source, run, repeats=2, scheduler=dask.address, progress=note)
    parts, caller_s, scheduler_s = np.subtract(ends[-1], ends[-2])
    print(
        f"Dask, {workers} x 1 thread: {seconds:.2f} s; for each part, the caller takes "
        f"{1e3 * caller_s / parts:.1f} ms and the scheduler {1e3 * scheduler_s / parts:.1f} ms"
    )
    return seconds


def in_memory(gigabytes):
    """It is not the disk that is measured."""
    folder = Path("/dev/shm")
    free = shutil.disk_usage(folder).free if folder.is_dir() else 0
    return folder if min(free, psutil.virtual_memory().available - 3e9) > gigabytes * 1e9 else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=10.0)
    gigabytes = parser.parse_args().gigabytes
    with tempfile.TemporaryDirectory(dir=in_memory(1.3 * gigabytes)) as scratch:
        folder = Path(scratch)
        source = Source.simulate(folder)
        short, long = source.begin(folder / "short"), source.begin(folder / "long")
        follow(source, long, gigabytes)
        source.write(short, gigabytes / 10)
        sizes, results = [], []
        for run in short, long:
            with fresh_process() as process:
                results.append(process.submit(reduced, source, run).result())
            sizes.append(sum(path.stat().st_size for path in run.rglob("*.BIN")) / 1e9)
            print("reduce, {:4.1f} GB: {:5.2f} s, {:.0f} MB".format(sizes[-1], *results[-1]))
        growth = results[1][0] / results[0][0] * 10 * sizes[0] / sizes[1]
        print(f"  {growth:.1f}x the time for 10x (target: up to 11x; memory flat, under 1,000 MB)")
        one_s, two_s = (on_cluster(source, long, workers) for workers in (1, 2))
        print(f"  two workers are {one_s / two_s:.2f}x one (target 1.6x)")


if __name__ == "__main__":
    main()
