"""Times voxshift beside its peers, in one run, and prints a table of ratios.

usage: speed.py DATA PEERS [ROW...]     DATA from `prepare.py DATA --audio`; PEERS from install-peers

Each peer uses two cores. Start-up and the loading of models are left out on both sides, except in the rows that run
whole commands. The last column is the work's matrix products over what the machine can do in float32.
"""

import argparse
import tempfile
from pathlib import Path

import common
import speed_back_end
import speed_front_end

ROWS = {**speed_front_end.ROWS, **speed_back_end.ROWS}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peers", type=Path)
    parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
    given = parser.parse_args()
    rate = common.product_rate()
    print(
        f"Matrix products: {rate / 1e9:.0f} GFLOP/s\n\n| work | voxshift | peer | ratio | target | share |\n"
        + "|---" * 6
        + "|"
    )
    for name in given.rows or ROWS:
        with tempfile.TemporaryDirectory() as folder:
            for row in ROWS[name](common.Bench(given.data.resolve(), given.peers.resolve(), Path(folder))):
                print(row.line(rate), flush=True)


if __name__ == "__main__":
    main()
