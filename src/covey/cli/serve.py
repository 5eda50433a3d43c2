"""Open the workbench: a local web page to explore, compare and watch clustering. Ctrl-C stops it.

It prints its address, which holds a token: whoever has the address can use the workbench and see the data.

examples:
  covey serve
  covey serve penguins.csv
  covey serve penguins.csv --port 8000 --no-open
"""

import argparse
import signal
import sys
from contextlib import suppress

from covey.cli import files
from covey.pipeline.options import READ_OPTIONS
from covey.web.server import MAX_UPLOAD_MB, serve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "covey serve [FILE] [options]"
    group = parser.add_argument_group("server")
    group.add_argument("--port", type=int, default=0, metavar="N", help="default: a free port")
    group.add_argument(
        "--host", default="127.0.0.1", metavar="ADDRESS", help="address to bind (default: this machine only)"
    )
    group.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="another host name that browsers may use",
    )
    group.add_argument("--proxy-url", metavar="URL", help="a proxy's URL, with {port} for the port number")
    group.add_argument(
        "--max-upload-mb", type=float, default=MAX_UPLOAD_MB, metavar="MB", help=f"default: {MAX_UPLOAD_MB}"
    )
    group.add_argument("--no-open", action="store_true", help="do not open a browser")
    files.add_input_arguments(parser, is_file_required=False)
    parser.add_argument(
        "--edges", metavar="A,B,W", help="the rows are edges: source, target and weight, or no"
    )


def run_command(args: argparse.Namespace) -> None:
    read_options = {name: getattr(args, name) for name in (*READ_OPTIONS, "edges")}
    with serve(
        args.file,
        host=args.host,
        port=args.port,
        allow_hosts=args.allow_host,
        proxy_url=args.proxy_url,
        max_upload_mb=args.max_upload_mb,
        **read_options,
    ) as workbench:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that uploads are deleted
        print("The workbench is running. Ctrl-C stops it.", file=sys.stderr)
        print(workbench.url, flush=True)
        if sys.stdout.isatty() and not args.no_open:
            workbench.open()
        with suppress(KeyboardInterrupt):
            workbench.wait()
