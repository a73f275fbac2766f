import pytest

from ticket_agent.base.text.masking import CARD, SECRET, mask


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Card 4242424242424242.", f"Card {CARD}."),
        ("4242 4242 4242 4242 12/34 123 thanks", f"{CARD} 12/34 {SECRET} thanks"),
        ("5555-5555-5555-4444, CVV: 123", f"{CARD}, CVV: {SECRET}"),
        ("4242 4242\n4242 4242", CARD),
        ("4242/4242/4242/4242", CARD),
        ("4242\u20114242\u20114242\u20114242", CARD),
        ("VISA4111111111111111", f"VISA{CARD}"),
        ("Password:\nhunter22", f"Password:\n{SECRET}"),
        ("Password:\tHunter22", f"Password:\t{SECRET}"),
        ("**Password:** Hunter22", f"**Password:** {SECRET}"),
        ("user: ana pass: Hunter22", f"user: ana pass: {SECRET}"),
        ("password - Hunter22", f"password - {SECRET}"),
        ("my password is now Hunter22", f"my password is now {SECRET}"),
        ("Mein Passwort ist\xa0Geheim99", f"Mein Passwort ist\xa0{SECRET}"),
        ("newPassword=Hunter22", f"newPassword={SECRET}"),
        ("3782 822463 10005", CARD),
        ("4242424242424242 4111111111111111", f"{CARD} {CARD}"),
        ("order 1001 4242 4242 4242 4242", f"order 1001 {CARD}"),
        ("I paid for the order with 4111111111111111", f"I paid for the order with {CARD}"),
        ("visa4111111111111111", f"visa{CARD}"),
        ("卡号６２００００００００００００05，安全码是123", f"卡号{CARD}，安全码是{SECRET}"),
        ("the security code on the back is 9876", f"the security code on the back is {SECRET}"),
        ("My PIN is 4821.", f"My PIN is {SECRET}."),
        ("my password is hunter2, help", f"my password is {SECRET}, help"),
        ("my password is sunshine", f"my password is {SECRET}"),
        ("Password: sunshine\nThanks", f"Password: {SECRET}\nThanks"),
        ('My password is "correct horse battery".', f"My password is {SECRET}."),
        ("I changed my password to Summer2024! and", f"I changed my password to {SECRET} and"),
        ("the password for my account is abc12345", f"the password for my account is {SECRET}"),
        ("我的密码是abc12345，登录不了", f"我的密码是{SECRET}，登录不了"),
        ("Mein Passwort lautet Geheim99", f"Mein Passwort lautet {SECRET}"),
        ("DB_PASSWORD=swordfish next", f"DB_PASSWORD={SECRET} next"),
        ("key sk-" + "a1B2" * 8 + ".", f"key {SECRET}."),
        ("AKIA" + "A1" * 8, SECRET),
        ("Authorization: Bearer " + "a1" * 12, f"Authorization: Bearer {SECRET}"),
        ("postgres://me:s3cret@db/shop", f"postgres://me:{SECRET}@db/shop"),
        ("-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY----- ok", f"{SECRET} ok"),
    ],
)
def test_cards_and_secrets_are_masked_once(text, masked):
    assert mask(text) == masked
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "Order 4242424242424241 is late",
        "Order number: 4242424242424242",
        "运单号是 4242424242424242",
        "9400 1000 0000 0000 0000 06 and 1Z999AA10123456784 and 112-4242424-4242424",
        "Call +1 614-555-0142 about WH-31042 of 2026-12-24, card ending 4242",
        "My password is wrong. The password reset link is broken, and my password doesn't work.",
        "My password is not working and the token is expired.",
        "Forgot password: choose Reset. Your password is case-sensitive.",
        "Reset your password at https://shop.example/reset",
        "To change your password:\nSettings\nThen Security. My password is still wrong.",
        "Annual pass: $120.00",
        "Shipping 2000 items, spinning 1200 rpm",
        "忘记密码了，密码重置邮件没收到",
    ],
)
def test_other_numbers_and_talk_of_passwords_stay(text):
    assert mask(text) == text


@pytest.mark.parametrize("piece", ["1", "1234 ", "password ", "pin ", " ", "eyJ", "sk-", "a://b:", 'token "', "密码"])
def test_a_huge_text_is_masked_to_its_end(piece):
    # A quadratic pattern would run into the suite's time limit.
    assert mask(piece * (300_000 // len(piece)) + ". Card 4242424242424242").endswith(CARD)
