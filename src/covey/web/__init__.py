"""The workbench: a local web application to explore, compare and animate clusterings.

server         runs the HTTP server in a thread of the calling process
guard          rejects requests from other origins, and requests without the token
app            routes: static files, uploads and tasks
uploads        stores uploads and the initial data in a temporary directory
worker_pool    dispatches tasks to worker processes
worker         a worker process's main loop
tasks          one handler for each request that the page can make
serialization  converts layouts and charts to the page's message keys
protocol       the binary encoding of messages
static         the page
"""

from covey.web.server import Workbench, serve

__all__ = ["Workbench", "serve"]
