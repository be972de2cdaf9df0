"""Threads, signals and forks."""

import os
import signal
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tsvm
from support import equal, example, fixture, floats


class Threads(unittest.TestCase):
    def test_many_call_one_model(self):
        model = example("digits")
        pictures = np.random.default_rng(0).random((200, 1, 1, 8, 8), np.float32)
        with ThreadPoolExecutor(8) as pool:
            equal(list(pool.map(model, pictures)), [model(picture) for picture in pictures])

    def test_calls_overlap_where_there_is_no_state(self):
        both = threading.Barrier(2, timeout=60)
        operators = {"my::add_one(Tensor x) -> Tensor": lambda x: x + both.wait()}
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(example("add_one", operators=operators), [floats(0)] * 2)
        self.assertNotEqual(first, second)

    def test_they_take_turns_at_state(self):
        model = fixture("features")
        with ThreadPoolExecutor(8) as pool:
            counts = [count for _, count in pool.map(model.count, [1] * 200)]
        self.assertEqual(sorted(counts), list(range(1, 201)))

    def test_ctrl_c_ends_a_call_and_the_gil_is_free_meanwhile(self):
        model = fixture("features", timeout=120)
        for _ in range(2):
            signal.signal(signal.SIGINT, signal.default_int_handler)
            with self.assertRaises(KeyboardInterrupt):
                threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
                model.spin(0)
        self.assertEqual(model.spin(-3), 1)

    def test_a_handler_of_the_programs_own_leaves_the_call_running(self):
        heard = []
        before = signal.signal(signal.SIGINT, lambda *_: heard.append(True))
        self.addCleanup(signal.signal, signal.SIGINT, before)
        timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
        timer.start()
        self.assertRaises(tsvm.TimeLimitError, fixture("features", timeout=0.5).spin, 0)
        timer.join()
        self.assertEqual(heard, [True])

    def test_a_forked_child_goes_on_while_the_parent_is_calling(self):
        model, done = fixture("features", threads=2), threading.Event()

        def keep_calling():
            while not done.is_set():
                model.spin(-20001)

        model.count(1)
        caller = threading.Thread(target=keep_calling)
        caller.start()
        child = os.fork()
        if child == 0:
            try:
                os._exit(model.count(1)[1])
            finally:
                os._exit(1)
        done.set()
        caller.join()
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 2)
