"""A reconciler in Python, with nothing but the standard library.

A Greeting gets a ConfigMap for each of its names. A namespace's label "salutation" sets the word for its Greeting
"default".
"""

import base64
import hmac
import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

with open(os.environ["WATCHBILL_KEY_FILE"]) as file:
    KEY = base64.b64decode(file.read().strip().removeprefix("whsec_"))


def reconcile(call):
    metadata = call["object"]["metadata"]
    word = call["settings"]["salutation"]
    if metadata["name"] == "default":
        if not call["related"]:
            return {"need": [{"apiVersion": "v1", "kind": "Namespace", "name": metadata["namespace"]}]}
        word = call["related"][0]["object"]["metadata"]["labels"].get("salutation", word)
    names = call["object"].get("spec", {}).get("names", [])
    if not all(name.isalpha() for name in names):
        return {"error": "spec.names may hold only letters", "terminal": True}
    children = [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": f"{metadata['name']}-{name.lower()}"},
            "data": {"text": f"{word}, {name}!"},
        }
        for name in names
    ]
    return {"apply": children, "status": {"greeted": len(children)}}


def enqueue(call):
    namespaces = [change["object"]["metadata"]["name"] for change in call["changes"]]
    return {"keys": [[{"namespace": namespace, "name": "default"}] for namespace in namespaces]}


OPERATIONS = {
    "dev.watchbill.function.ping": lambda call: {},
    "dev.watchbill.reconcile.requested": reconcile,
    "dev.watchbill.enqueue.requested": enqueue,
}


def signature(message_id, timestamp, body):
    digest = hmac.digest(KEY, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return "v1," + base64.b64encode(digest).decode()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        call_id, sent_at = self.headers["webhook-id"], self.headers["webhook-timestamp"]
        if not hmac.compare_digest(self.headers.get("webhook-signature", ""), signature(call_id, sent_at, body)):
            return self.send_error(401)
        call = json.loads(body)
        if time.time() * 1000 > call["deadline"]:
            return self.send_error(409)
        try:
            answer = OPERATIONS[self.headers["ce-type"]](call)
        except Exception as error:
            answer = {"error": repr(error)}

        reply, now = json.dumps(answer).encode(), int(time.time())
        self.send_response(200)
        self.send_header("content-length", len(reply))
        self.send_header("webhook-timestamp", now)
        self.send_header("webhook-signature", signature(f"reply-{call_id}", now, reply))
        self.end_headers()
        self.wfile.write(reply)


ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8090))), Handler).serve_forever()
