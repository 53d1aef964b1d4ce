"""An SMTP server that requires STARTTLS and a login, and prints each mail as a line of JSON."""

import email
import email.policy
import json
import ssl
import sys
import threading

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

host, port, cert_file, key_file, user, password = sys.argv[1:]


def authenticate(server, session, envelope, mechanism, data):
    known = (data.login.decode(), data.password.decode()) == (user, password)
    return AuthResult(success=known, handled=False)


def body(message, subtype):
    part = message.get_body((subtype,))
    return part.get_content().replace("\r\n", "\n").rstrip("\n") if part else ""


class Printer:
    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        print(json.dumps({
            "from": envelope.mail_from,
            "to": envelope.rcpt_tos,
            "subject": str(message["subject"]),
            "text": body(message, "plain"),
            "html": body(message, "html"),
            "headers": {name.lower(): str(value) for name, value in message.items()},
        }))
        return "250 OK"


context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
context.load_cert_chain(cert_file, key_file)
Controller(
    Printer(), hostname=host, port=int(port), server_hostname="localhost", ready_timeout=60,
    tls_context=context, require_starttls=True, authenticator=authenticate, auth_required=True,
).start()
print("listening")
threading.Event().wait()
