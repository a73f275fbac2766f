from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import settings as tuned
from hypothesis import strategies as st

from ticket_agent.assistant.tools.declarations import LookupTool, load_tools
from ticket_agent.assistant.tools.requests import build_request
from ticket_agent.assistant.tools.results import as_text
from ticket_agent.base.errors import InvalidInput
from ticket_agent.base.settings import Settings

pytestmark = pytest.mark.actions

LOOKUP = '[lookups.order]\ndescription = "An order"\n'
ACTION = '[actions.refund]\ndescription = "Refund"\n'
ARGUMENT = 'arguments = { required = ["order"], properties.order.type = "string" }\n'
TOOL = LookupTool(
    name="order",
    description="An order",
    url="https://shop.example/c/{customer}/orders/{order}?who={customer}",
    arguments={"required": ["order"], "properties": {"order": {"type": "string"}, "note": {"type": "string"}}},
)


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "tools.toml").write_text(text, encoding)
    return load_tools(Settings(home=tmp_path))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LOOKUP + 'url = "https://shop.example/orders/{order}"\n' + ARGUMENT, "any customer read any other"),
        (ACTION + 'url = "https://shop.example/refunds"', "whose ticket it is"),
        (LOOKUP + 'url = "https://{order}.example/{customer}"\n' + ARGUMENT, "fixed host"),
        (LOOKUP + 'url = "file:///{customer}"', "fixed host"),
        (LOOKUP + 'url = "https://shop.example/{customer}/{order}"', "must be a required argument"),
        (LOOKUP + 'url = "https://shop.example/?Order={customer}"\n' + ARGUMENT, "would replace a fixed value"),
        (LOOKUP + 'url = "https://shop.example/{customer}"\nheaders.X = "{order}"\n' + ARGUMENT, "only in the url"),
        (LOOKUP + 'url = "https://shop.example/{customer}"\narguments.type = "thing"', "not a JSON schema"),
        (LOOKUP + 'url = "https://s.example/{customer}"\narguments."$ref" = "https://s.example"', "no \\$ref"),
        (LOOKUP + 'url = "https://shop.example/{customer}"\nmethod = "DELETE"', "method"),
        (LOOKUP + 'url = "https://shop.example/{customer}?k={env.NOT_SET_ANYWHERE}"', "NOT_SET_ANYWHERE is not set"),
        (ACTION + 'url = "https://s.example/{customer}"\nadmin_above.order = 5\n' + ARGUMENT, "that is a number"),
        (ACTION + 'url = "https://s.example/{customer}"\nadmin_abov.amount = 5', "admin_abov"),
        ("[tools.order]", "tools"),
        ("[lookups.order", "line 1|end of document"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        load(tmp_path, text)


def test_a_credential_comes_from_the_environment_and_is_hidden_in_answers(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "k3y/+_x")
    text = LOOKUP + 'url = "https://shop.example/{customer}"\ncredentials.X-Key = "{env.SHOP_KEY}"'
    tool = load(tmp_path, text.replace("\n", "\r\n"), "utf-8-sig").lookup("order")
    assert build_request(tool, {}, {"id": "7"}).headers["X-Key"] == "k3y/+_x"
    assert "k3y" not in as_text(tool, {"echo": ["k3y/+_x", "k3y%2F%2B_x"], "k3y/+_x": 1}) + repr(tool)


@tuned(derandomize=True, max_examples=300, deadline=None)
@given(st.text(alphabet="a1./\\%?#&=;@:{} \n2eEf", max_size=8), st.text(max_size=12))
def test_arguments_cannot_alter_the_path_the_host_or_the_customer(order, note):
    try:
        address = urlsplit(build_request(TOOL, {"order": order, "note": note}, {"email": "Ana@example.com"}).url)
    except InvalidInput:
        return
    assert (address.netloc, address.path.split("/")) == (
        "shop.example",
        ["", "c", "ana%40example.com", "orders", order],
    )
    assert order.strip(".")
    assert parse_qs(address.query, keep_blank_values=True) == {"who": ["ana@example.com"], "note": [note]}


@pytest.mark.parametrize("customer", [{"id": ".."}, {"id": "7/../8"}, {"id": "%2e%2e"}, {"id": " 7"}])
def test_an_identity_cannot_pass_for_another(customer):
    with pytest.raises(InvalidInput, match="identity"):
        build_request(TOOL, {"order": "A-1"}, customer)


def test_an_address_beside_an_id_is_not_trusted_unless_the_tool_says_so():
    by_mail = LookupTool(name="orders", description="Orders", url="https://shop.example/?email={customer.email}")
    visitor = {"id": "chatwoot:1:5", "email": "ben@example.com"}
    with pytest.raises(InvalidInput, match="not identified"):
        build_request(by_mail, {}, visitor)
    assert "ben%40" in build_request(by_mail.model_copy(update={"trust_email": True}), {}, visitor).url


def test_an_answer_becomes_lines_with_only_the_wanted_fields():
    content = {"currency": "eur", "items": [{"price": 5, "cost": 1}], "placed_at": "2027-01-05", "gift": "a\nb: c"}
    assert as_text(TOOL, content).split("\n")[1:] == [
        "items 1 price: 5.00 EUR",
        "items 1 cost: 1.00 EUR",
        "placed at: 5 January 2027",
        "gift: a b: c",
    ]
    assert as_text(TOOL.model_copy(update={"fields": ["items.price"]}), content) == "items 1 price: 5.00 EUR"


def test_an_address_or_a_region_from_the_environment_is_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP", "https://shop.example")
    monkeypatch.setenv("REGION", "us")
    tool = load(tmp_path, LOOKUP + 'url = "{env.SHOP}/{env.REGION}/{customer}"').lookup("order")
    assert as_text(tool, {"status": "https://shop.example/7"}) == "status: https://shop.example/7"
