"""An order service on PostgreSQL for `check server --via`. FAULT gives it one narrow fault.

It shares no code with Rentonce. Like a real service, it has a pool and a background job.
"""

import itertools
import json
import os
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg

FAULT = os.environ["FAULT"]
TABLES = """
    CREATE TABLE IF NOT EXISTS orders (id serial);
    CREATE TABLE IF NOT EXISTS keys (key text PRIMARY KEY, token text, until timestamptz, id int)"""
CLAIM = """
    INSERT INTO keys VALUES (%s, %s, now() + %s::interval) ON CONFLICT (key) DO UPDATE
    SET token = excluded.token, until = excluded.until WHERE keys.id IS NULL AND keys.until < now()
    RETURNING 1"""
STORE = "UPDATE keys SET id = %s WHERE key = %s AND (token = %s OR %s) RETURNING 1"
idle = []
requests = itertools.count()


@contextmanager
def connection():
    try:
        db = idle.pop()
    except IndexError:
        db = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True, prepare_threshold=None)
    try:
        yield db
    except Exception:
        db.close()
        raise
    idle.append(db)


def query(sql, *values):
    with connection() as db:
        return db.execute(sql, values).fetchone()


def insert_order(db):
    return db.execute("INSERT INTO orders DEFAULT VALUES RETURNING id").fetchone()[0]


def make_order(key, token):
    with connection() as db:
        if FAULT == "two_commits":
            number = insert_order(db)
            db.execute(STORE, [number, key, token, False])
            return number
        with db.transaction():
            number = insert_order(db)
            if db.execute(STORE, [number, key, token, FAULT == "no_fence"]).fetchone():
                return number
            raise psycopg.Rollback
    return None


def order(key):
    """The order's number, or None while the key is in use."""
    token = uuid.uuid4().hex
    # No fault: a real pool also makes some calls only while its process is new.
    if FAULT == "warms_up" and next(requests) < 14:
        query("SHOW server_version")
    try:
        is_ours = query(CLAIM, key, token, "1 year" if FAULT == "lock_never_ends" else "300 ms")
    except psycopg.OperationalError:
        if FAULT != "fails_open":
            raise
        with connection() as db:
            return insert_order(db)
    if not is_ours:
        return query("SELECT id FROM keys WHERE key = %s", key)[0]
    try:
        return make_order(key, token)
    except psycopg.OperationalError:
        if FAULT == "forgets_key_on_error":
            query("DELETE FROM keys WHERE key = %s RETURNING 1", key)
        raise


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        try:
            number = order(self.headers["Idempotency-Key"])
            self.send_response(201 if number else 409)
        except psycopg.OperationalError:
            number = None
            self.send_response(500)
        self.end_headers()
        self.wfile.write(json.dumps({"id": number}).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


def background_job():
    while True:
        with suppress(psycopg.OperationalError):
            query("SELECT count(*) FROM pg_tables")
        time.sleep(0.05)


with connection() as first:
    first.execute(TABLES)
threading.Thread(target=background_job, daemon=True).start()
host, port = os.environ["LISTEN"].split(":")
Server((host, int(port)), Handler).serve_forever()
