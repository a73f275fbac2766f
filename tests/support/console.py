"""Staff accounts, and the console's forms posted without a browser."""

from collections import defaultdict
from uuid import uuid4

from lxml import html

from ticket_agent.storage.accounts.sign_in import start_sign_in
from ticket_agent.storage.accounts.users import add_user
from web.base.console_auth import Staff


def hire(database, name, role="reviewer"):
    with database.transaction() as session:
        user = add_user(session, f"{name.lower()}@example.org", name, role)
        return Staff(user, start_sign_in(session, user))


class Console:
    def __init__(self, desk, name="Rita", role="admin"):
        self.desk, self.staff = desk, hire(desk.database, name, role)
        self.user = self.staff.user
        self.cookie = {"cookie": f"ticket_agent_default={self.staff.secret}"}

    def get(self, path, **query):
        return self.desk.http.get(path, params=query or None, headers=self.cookie)

    def post(self, path, uploads=None, post_id=None, **fields):
        """Each post has a new id, unless `post_id` repeats an earlier one."""
        fields = {"csrf_token": self.staff.csrf_token} | fields
        headers = self.cookie | {"x-post-id": post_id or uuid4().hex}
        return self.desk.http.post(path, data=fields, files=uploads, headers=headers)

    def form(self, page, holding):
        """The fields that a browser would send from the first form on the page whose HTML holds these words."""
        answer = self.get(page)
        assert answer.status_code == 200, answer.text
        form = next(one for one in html.fromstring(answer.text).forms if holding in html.tostring(one, encoding=str))
        fields = defaultdict(list)
        for name, value in form.form_values():
            # A browser drops the line break that follows a text area's opening tag.
            fields[name].append(value.removeprefix("\n"))
        return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}

    def do(self, path, **fields):
        answer = self.post(path, **fields)
        assert answer.status_code in (200, 204, 303), answer.text
        return answer

    def act(self, ticket, act, **fields):
        return self.do(f"/tickets/{ticket}/{act}", **{"revision": self.desk.ticket(ticket)["revision"]} | fields)

    def listed(self, **query):
        """The tickets in a list, in its order."""
        answer = self.get("/", **query)
        assert answer.status_code == 200, answer.text
        return [piece[:36] for piece in answer.text.split('data-row="')[1:]]
