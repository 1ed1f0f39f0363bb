"""The thread count of HiGHS, whose scheduler is initialised once per calling thread."""

from concurrent.futures import ThreadPoolExecutor

import highspy

from splicewood import example_family, infer


def run_highs(thread_count):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", thread_count)
    highs.addVar(0, 1)
    return highs.run()


def test_solver_requests_a_single_thread(monkeypatch):
    thread_counts, original_run = set(), highspy.Highs.run

    def record_thread_count(highs):
        thread_counts.add(highs.getOptions().threads)
        return original_run(highs)

    monkeypatch.setattr(highspy.Highs, "run", record_thread_count)
    with ThreadPoolExecutor(1) as executor:
        executor.submit(infer, example_family("MAG")).result()
    assert thread_counts == {1}


def test_solver_accepts_a_scheduler_with_another_thread_count():
    family = example_family("MAG")
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(run_highs, 2).result() == highspy.HighsStatus.kOk
        result = executor.submit(infer, family).result()
        executor.submit(highspy.Highs.resetGlobalScheduler, True).result()
    assert (result.optimal, result.cost) == (True, infer(family).cost)
