"""A private Dovecot 2.3 on loopback.

    with Dovecot() as imap:
        imap.append(b"From: ana@example.com\\r\\n\\r\\nHello")
        imap.url(), imap.password, imap.ca_file    # for settings; or imap.server() for a MailServer

It has the folders INBOX and Outgoing, which is flagged as Sent. `imap.tokens` is its TokenServer.
"""

import grp
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from imapclient import IMAPClient

from tests.support.mail_accounts import CERTIFICATE, PASSWORD, USER, TokenServer, write_ca_file
from tests.support.programs import need_program
from tests.support.waiting import wait_for
from ticket_agent.base.mail.accounts import MailServer
from ticket_agent.operations.stack.network import free_port

SENT_FOLDER = "Outgoing"
CONFIG = """
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/log
protocols = imap
listen = 127.0.0.1
default_login_user = {login_user}
default_internal_user = {owner}
default_internal_group = {group}
first_valid_uid = 1
ssl_cert = <{home}/server.pem
ssl_key = <{home}/server.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {home}/oauth.conf
  default_fields = nodelay=y
}}
passdb {{
  driver = passwd-file
  mechanisms = plain
  args = {home}/users
}}
userdb {{
  driver = static
  args = uid={owner} gid={group} home={home}/mail
}}
namespace inbox {{
  inbox = yes
  mailbox {sent} {{
    special_use = {special_use}
    auto = create
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Dovecot:
    password = PASSWORD

    def __init__(self, *, flag_sent=True):
        self._flag_sent = flag_sent

    def __enter__(self):
        self._program = need_program(shutil.which("dovecot", path="/usr/sbin") or "dovecot")
        with ExitStack() as stack:
            # Not under pytest's folder: socket paths must be short, and Dovecot's users must be able to reach it.
            self._home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dovecot-")))
            self.tokens = stack.enter_context(TokenServer())
            self._configure()
            self.start()
            stack.callback(self.stop)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def start(self):
        self._process = subprocess.Popen([self._program, "-F", "-c", self._home / "dovecot.conf"])
        try:
            wait_for(self._is_listening, 20)
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self._process.terminate()
        self._process.wait(20)

    def url(self, scheme="imaps"):
        return f"{scheme}://{USER}@127.0.0.1:{self.tls_port if scheme == 'imaps' else self.port}/INBOX"

    def server(self, scheme="imaps", **changes):
        return MailServer.from_url(
            self.url(scheme), "imap", **{"password": PASSWORD, "ca_file": self.ca_file} | changes
        )

    @contextmanager
    def client(self):
        with IMAPClient("127.0.0.1", self.port, ssl=False, timeout=20) as client:
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.login(USER, PASSWORD)
            yield client

    def append(self, raw, folder="INBOX", *, received_at=None, flags=()):
        with self.client() as client:
            client.append(folder, raw, flags, received_at)

    def flags(self, folder="INBOX"):
        """Of each mail, oldest first, without the session's own \\Recent."""
        with self.client() as client:
            client.select_folder(folder, readonly=True)
            return [set(flags) - {b"\\Recent"} for _, flags in sorted(client.get_flags(client.search()).items())]

    def files(self):
        """The inbox's mails on disk."""
        return [file for place in ("cur", "new") for file in (self._maildir("INBOX") / place).iterdir()]

    def renumber(self, folder="INBOX"):
        """Changes UIDVALIDITY as a restore from backup does: the mail stays, and the record of its numbers is lost."""
        maildir = self._maildir(folder)
        numbers = maildir / "dovecot-uidlist"
        validity = max(int(time.time()), int(numbers.read_text().split()[1][1:])) + 1
        for index in maildir.glob("dovecot*index*"):
            index.unlink()
        numbers.write_text(f"3 V{validity} N1\n")

    def empty(self):
        shutil.rmtree(self._maildir("INBOX"), ignore_errors=True)

    def _maildir(self, folder):
        return self._home / "mail" / "Maildir" / ("" if folder == "INBOX" else f".{folder}")

    def _configure(self):
        home = self._home
        home.chmod(0o755)
        # Dovecot will not handle mail as root. Its package makes these two users.
        is_root = os.geteuid() == 0
        owner = pwd.getpwnam("dovecot") if is_root else pwd.getpwuid(os.geteuid())
        self.port, self.tls_port = free_port(), free_port()
        self.ca_file = write_ca_file(home)
        CERTIFICATE.private_key_and_cert_chain_pem.write_to_path(home / "server.pem")
        (home / "mail").mkdir()
        os.chown(home / "mail", owner.pw_uid, owner.pw_gid)
        (home / "users").write_text(f"{USER}:{{PLAIN}}{PASSWORD}::::::nodelay=y\n")
        (home / "oauth.conf").write_text(f"tokeninfo_url = {self.tokens.url}?access_token=\n")
        (home / "dovecot.conf").write_text(
            CONFIG.format(
                home=home,
                owner=owner.pw_name,
                group=grp.getgrgid(owner.pw_gid).gr_name,
                login_user="dovenull" if is_root else owner.pw_name,
                sent=SENT_FOLDER,
                special_use="\\Sent" if self._flag_sent else "",
                port=self.port,
                tls_port=self.tls_port,
            )
        )
        for name in ("users", "oauth.conf"):
            (home / name).chmod(0o644)

    def _is_listening(self):
        assert self._process.poll() is None, "Dovecot stopped as it started; its output says why."
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
