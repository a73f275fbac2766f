import pytest

from ticket_agent.workflow.replay.recalls.mistakes import Mistake

KEPT = "Orders leave our warehouse within 2 business days. Every parcel is tracked."
PRICE = "Shipping to Canada costs US$12.95 and is free on orders of US$100 or more."
DAYS = "Delivery takes 3 to 5 working days."
SALE = "Sale items can be returned to any shop."


def reading(wrong, right, reply):
    comparison = Mistake(f"{wrong}\n{KEPT}", f"{right}\n{KEPT}").compare(reply)
    return (
        "wrong"
        if comparison.wrong
        else "right"
        if comparison.corrected
        else "unclear"
        if comparison.touching or not comparison.traced
        else "silent"
    )


@pytest.mark.parametrize(
    ("wrong", "right", "replies"),
    [
        (
            PRICE,
            PRICE.replace("12.95", "9.95"),
            {
                f"Hi Ana,\n{PRICE}": "wrong",
                "That will be $12.95.": "wrong",
                "Der Versand nach Kanada kostet 12,95 US$.": "wrong",
                "运费是１２.９５美元。": "wrong",
                PRICE.replace("12.95", "9.95"): "right",
                "Shipping costs $9.95, not $12.95 as our page says.": "right",
                "Our page says $12.95. Shipping is really $9.95.": "right",
                f"{PRICE} Shipping is really $9.95.": "wrong",
                "Shipping to Canada is free on orders of US$100 or more.": "silent",
                "Every parcel is tracked. Your order is 112.95 in all.": "silent",
            },
        ),
        (
            DAYS,
            DAYS.replace("3 to 5", "5 to 8"),
            {
                "It should be with you in 3-5 days.": "wrong",
                "Delivery takes three to five working days.": "unclear",
                "Delivery takes 5 to 8 days.": "right",
                "Die Lieferung dauert drei bis fünf Werktage.": "unclear",
            },
        ),
        (
            "Returns take 2 weeks.",
            "Returns take 4 weeks.",
            {
                "Your order will leave the warehouse within 2 business days.": "silent",
                "A return takes 2 weeks.": "wrong",
            },
        ),
        (
            SALE,
            SALE.replace("can be", "can not be"),
            {
                "Yes, sale items can be returned.": "wrong",
                "Sorry, sale items can not be returned.": "right",
                "Sale items can't be returned to any shop.": "right",
                "No sale items can be returned to a shop.": "right",
                "No problem, sale items can be returned to any shop.": "wrong",
                "Each parcel is tracked.": "silent",
            },
        ),
        (
            "A voucher cannot be renewed, but its balance moves to your wallet automatically.",
            "A voucher can be renewed, but its balance moves to your wallet automatically.",
            {
                "Your voucher can’t be renewed.": "wrong",
                "We never renew a voucher, but its balance moves to your wallet.": "wrong",
                "Your voucher can be renewed.": "right",
                "Its balance moves to your wallet automatically.": "silent",
            },
        ),
        (
            "Gutscheine sind auf andere Konten übertragbar.",
            "Gutscheine sind nicht auf andere Konten übertragbar.",
            {"Gutscheine sind nie auf andere Konten übertragbar.": "right", "Gutscheine sind übertragbar.": "wrong"},
        ),
        (
            "The display will show the text OK when the update is done.",
            # "Pas" is a negation in French, but not here.
            "The display will show the text PAS when the update is done.",
            {"The display will show a text when the update is done.": "silent"},
        ),
        (
            "Hand the parcel to Hermes at a staffed counter, and keep the receipt.",
            "Hand the parcel to DHL at a staffed counter, and keep the receipt.",
            {
                "Just use Hermes.": "wrong",
                "Hand the parcel to DHL at a counter.": "right",
                "Hand the parcel to DHL at a counter, not to Hermes.": "unclear",
                "Keep the receipt for the parcel.": "silent",
            },
        ),
        (
            "Transfer from savings to checking.",
            "Transfer from checking to savings.",
            {"Please transfer from savings to checking": "wrong"},
        ),
        ("UK: £5", "UK: £50", {"UK: £5": "wrong", "UK: £50": "right"}),
        ("The fee is €1,000.00.", "The fee is €100.", {"The fee is 1000 euros.": "wrong"}),
        (
            "退货期限为三十天。",
            "退货期限为十四天。",
            {"您好，退货期限为三十天，请放心。": "wrong", "退货期限为十四天。": "right"},
        ),
    ],
)
def test_a_reply_is_read_for_what_it_says(wrong, right, replies):
    assert {reply: reading(wrong, right, reply) for reply in replies} == replies


def test_punctuation_and_the_numbers_of_a_list_are_no_mistake():
    assert not Mistake("Open the app, and sign in.", "Open the app and sign in!").exists
    renumbered = Mistake("1. Open the app.\n2. Sign in.", "1. Update the app.\n2. Open the app.\n3. Sign in.")
    assert (renumbered.changes, [one.text for one in renumbered.added]) == ([], ["Update the app."])
