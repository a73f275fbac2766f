"""A made-up appliance maker: an article for each product and topic, and as many different tickets as are wanted."""
# ruff: noqa: E501, SIM905

import itertools
import random

from ticket_agent.knowledge.articles import Article

PRODUCTS = (
    "kettle toaster blender dishwasher microwave freezer oven juicer grinder humidifier vacuum iron mixer fryer grill "
    "heater fan purifier doorbell thermostat lamp speaker projector printer router camera scale shaver toothbrush "
    "hairdryer treadmill lawnmower drill sander keyboard monitor headset charger scooter telescope"
).split()
# The classifier learns from questions about these, and tickets ask about the others.
TAUGHT = PRODUCTS[::4]
# A topic's title, its answer, and three ways of asking.
TOPICS = {
    "warranty": ("Warranty on the {}", "The {} has a warranty of {n} months from the day of purchase.", "How long is the warranty on the {}?|Does my {} come with a warranty?|What warranty do you give on a {}?"),
    "cleaning": ("Cleaning the {}", "Clean the {} with a damp cloth every {n} days, and never use bleach.", "How do I clean my {}?|What is the best way of cleaning the {}?|Can I clean the {} with bleach?"),
    "returns": ("Returning the {}", "You can return the {} within {n} days in its original box.", "Can I return my {}?|How do I return the {}?|I would like to return a {}."),
    "delivery": ("Delivery time for the {}", "Delivery of the {} takes {n} days from our warehouse.", "How long is delivery for the {}?|When will the {} be delivered?|What is the delivery time of a {}?"),
    "manual": ("Manual for the {}", "The manual for the {} has {n} pages, and you can download it from your account.", "Where is the manual for the {}?|I lost the manual of my {}.|Can I download the {} manual?"),
    "reset": ("Resetting the {}", "To reset the {} to factory settings, hold its button for {n} seconds.", "How do I reset my {}?|Is there a factory reset on the {}?|I need to reset the {}."),
    "noise": ("Noise from the {}", "A rattling noise from the {} usually stops within {n} minutes on a level surface.", "My {} makes a rattling noise.|Why is the {} so noisy?|There is a strange noise from my {}."),
    "spare parts": ("Spare parts for the {}", "We keep spare parts for the {} in stock for {n} years.", "Do you sell spare parts for the {}?|I need a spare part for my {}.|Where can I buy {} spare parts?"),
    "recycling": ("Recycling the {}", "Any of our {n} shops takes an old {} for recycling.", "How do I recycle my old {}?|Do you take a {} for recycling?|Where can a {} be recycled?"),
    "voltage": ("Voltage of the {}", "The {} works at any mains voltage, and its fuse is rated at {n} amps.", "Which voltage does the {} need?|Is the {} dual voltage?|What voltage is the {}?"),
    "colours": ("Colours of the {}", "The {} comes in {n} colours, among them black, white and red.", "Which colours does the {} come in?|Is the {} available in another colour?|Do you have the {} in a red colour?"),
    "weight": ("Weight of the {}", "The {} weighs {n} pounds without its packaging.", "How much does the {} weigh?|What is the weight of the {}?|How heavy is the {}?"),
    "registration": ("Registering the {}", "Register the {} within {n} days, with the serial number on its base.", "How do I register my {}?|Do I have to register the {}?|Where do I register a new {}?"),
    "firmware": ("Firmware updates for the {}", "A firmware update for the {} takes about {n} minutes in our app.", "How do I update the {} firmware?|Is there new firmware for the {}?|My {} wants a firmware update."),
    "instalments": ("Paying for the {} in instalments", "You can pay for the {} in {n} monthly instalments.", "Can I pay for the {} in instalments?|Are there monthly instalments for a {}?|Do you offer instalments on the {}?"),
    "gift wrap": ("Gift wrapping the {}", "We can gift wrap the {} in one of {n} papers at checkout.", "Can you gift wrap the {}?|Is gift wrapping available for a {}?|I want the {} gift wrapped."),
    "storage": ("Storing the {}", "Store the {} somewhere dry if it rests for more than {n} weeks.", "How should I store the {}?|Where do I store my {} over winter?|Any advice on storing a {}?"),
    "cable": ("Cable length of the {}", "The cable of the {} is {n} inches long.", "How long is the cable of the {}?|What is the {} cable length?|Does the {} have a long cable?"),
    "child lock": ("Child lock on the {}", "The child lock on the {} turns on after {n} seconds without use.", "Does the {} have a child lock?|How do I use the child lock on my {}?|Where is the {} child lock?"),
    "energy": ("Energy use of the {}", "The {} uses about {n} watts of energy on standby.", "How much energy does the {} use?|What is the energy use of the {}?|Is the {} energy efficient?"),
    "assembly": ("Assembling the {}", "Assembling the {} takes {n} minutes, and the tools are in the box.", "How do I assemble the {}?|Does the {} need assembly?|Is the {} hard to assemble?"),
    "trade-in": ("Trade-in for the {}", "We accept a {} for trade-in if it is under {n} years old.", "Can I trade in my {}?|Do you do a trade-in on a {}?|What is the trade-in offer for the {}?"),
    "outdoors": ("Using the {} outdoors", "The {} may be used outdoors in dry weather for up to {n} hours.", "Can I use the {} outdoors?|Is the {} safe outdoors?|Does the {} work outdoors?"),
    "timer": ("Timer on the {}", "The timer on the {} can be set for up to {n} minutes.", "Does the {} have a timer?|How do I set the timer on my {}?|How does the {} timer work?"),
    "origin": ("Where the {} is manufactured", "The {} is manufactured in Portugal, in a factory of {n} people.", "Where is the {} manufactured?|In which country is the {} manufactured?|Who manufactures the {}?"),
}  # fmt: skip
CLOSING = (
    "This holds for every model of the {} that we sell today. Our shops can show you in person, and the details are "
    "printed on the card in the box. Please keep your receipt, since we may ask to see it later on."
)
OPENINGS = ("", "Hello. ", "Hi! ", "Good morning. ", "Dear team, ", "Hey, ")
ENDINGS = ("", " Thanks.", " Thank you!", " Many thanks.", " Cheers.", " Regards, Sam")
SMALL_TALK = (
    "I have been a customer of yours since my sister told me about you some years ago.",
    "We moved house last month and half of our things are still in boxes in the hall.",
    "I hope that you and your colleagues are having a pleasant week despite the weather.",
    "My partner normally deals with these things but is away for work until next Friday.",
    "I did look around your website for a while, but my eyes are not what they were.",
    "Apologies for the long message, I thought it better to give you the whole picture.",
)


def articles(count, names=None, prefix="article"):
    """Past a thousand, the products repeat in numbered series."""
    names = names or (
        f"{product}{f' series {series}' if series else ''}" for series in itertools.count() for product in PRODUCTS
    )
    pairs = itertools.islice(((name, topic) for name in names for topic in TOPICS), count)
    return [
        Article(
            f"{prefix}-{number}",
            TOPICS[topic][0].format(name),
            f"{TOPICS[topic][1].format(name, n=number % 23 + 2)} {CLOSING.format(name)}",
            category=topic,
        )
        for number, (name, topic) in enumerate(pairs)
    ]


def examples():
    return [(ask.format(product), topic) for topic in TOPICS for ask in _asks(topic) for product in TAUGHT]


def tickets(count, *, words=0, seed=0):
    """All different. `words` pads each with small talk to about that length."""
    chance = random.Random(seed)
    untaught = [product for product in PRODUCTS if product not in TAUGHT]
    questions = [ask.format(product) for topic in TOPICS for ask in _asks(topic) for product in untaught]
    texts = []
    for opening, question, ending in chance.sample(list(itertools.product(OPENINGS, questions, ENDINGS)), count):
        before, after = (" ".join(chance.choices(SMALL_TALK, k=words // 32)) for _ in range(2))
        texts.append(f"{opening}{before}\n\n{question}\n\n{after}{ending}" if words else opening + question + ending)
    return texts


def _asks(topic):
    return TOPICS[topic][2].split("|")
