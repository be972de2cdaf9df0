"""Batch inference with Ray Data: `python ray_batch.py models/digits.pt pictures/ scores/`.

Reads Parquet files that have a tensor column "input", and writes their rows with "output" in its
place. It joins the cluster that RAY_ADDRESS names, or else the one that runs on this machine.
"""

import argparse
from pathlib import Path

import numpy
import ray
import tsvm

Batch = dict[str, numpy.ndarray]


class Predictor:
    """Ray makes one in each actor, and another whenever an actor dies."""

    def __init__(self, content: bytes, threads: int) -> None:
        self.model = tsvm.load(content, threads=threads)

    def __call__(self, batch: Batch) -> Batch:
        others = {name: column for name, column in batch.items() if name != "input"}
        return others | {"output": self.model(batch["input"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("source", help="a Parquet file or folder that every node can read")
    parser.add_argument("target", help="a new folder that every node can write")
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="for each actor")
    parser.add_argument("--batch-size", type=int, default=256, help="rows in one call")
    parser.add_argument("--block-size", type=int, default=2048, help="rows in one task")
    args = parser.parse_args()

    ray.init(address="auto")
    rows = ray.data.read_parquet(args.source)
    # Ray reads small files into one block, which only one actor would get.
    blocks = rows.repartition(target_num_rows_per_block=args.block_size)
    answers = blocks.map_batches(
        Predictor,
        # The file travels with the job, so that no other node needs a copy.
        fn_constructor_args=(args.model.read_bytes(), args.threads),
        compute=ray.data.ActorPoolStrategy(size=args.actors),
        num_cpus=args.threads,
        batch_size=args.batch_size,
    )
    # By default Ray appends, and a second run would answer each row again.
    answers.write_parquet(args.target, mode=ray.data.SaveMode.ERROR)


if __name__ == "__main__":
    main()
