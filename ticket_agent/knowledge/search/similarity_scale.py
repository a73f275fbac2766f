"""Putting any encoder's similarities on a common scale.

Unrelated texts score about 0.05 with one model and 0.75 with another, and an English model finds all Chinese alike. So
each encoder is measured on a few fixed texts before its similarities are weighted or compared with a threshold.
"""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ticket_agent.base.text.encoder import Encoder, Vectors

# A question, and the title and text of an article that answers it in other words.
PROBES = {
    "english": [
        ("I can't get into my account", "Resetting a password", "Choose Forgot password on the sign-in page."),
        ("My package still hasn't come", "Delayed deliveries", "Most late parcels arrive within three days."),
        ("Can I bring my dog?", "Are pets allowed?", "Small animals are welcome in all of our rooms."),
        ("When do you close at night?", "Opening hours", "We are open from nine until six on weekdays."),
        ("The screen stays black", "Display does not turn on", "Check the monitor's power and video cables."),
        ("Is it too pricey for students?", "University discount", "Show a college card to save a fifth."),
        ("I feel hot and my head hurts", "Treating a fever", "Rest, drink water and see a doctor if it lasts."),
        ("Where can I leave the car?", "Parking", "The garage under the building has spaces for vehicles."),
    ],
    "latin": [
        ("No puedo entrar en mi cuenta", "Restablecer la contraseña", "Elija Olvidé la clave al iniciar sesión."),
        ("Mi paquete aún no ha llegado", "Entregas con retraso", "Los envíos demorados tardan unos tres días más."),
        ("¿Puedo llevar a mi perro?", "¿Se admiten mascotas?", "Los animales pequeños son bienvenidos."),
        ("¿Cuándo cierran por la noche?", "Horario de atención", "Abrimos de nueve a seis entre semana."),
        ("La pantalla se queda en negro", "El monitor no enciende", "Revise los cables de corriente y de vídeo."),
        ("¿Es muy caro para estudiantes?", "Descuento universitario", "Con el carné de la facultad paga menos."),
        ("Tengo calor y me duele la cabeza", "Cómo tratar la fiebre", "Descanse, beba agua y acuda al médico."),
        ("¿Dónde puedo dejar el coche?", "Aparcamiento", "El garaje del edificio tiene plazas para vehículos."),
    ],
    "other": [
        ("我的账号进不去了", "重置密码", "请在登录页面点击忘记密码。"),
        ("我的快递还没到", "配送延误", "延迟的包裹大多会在三天内送达。"),
        ("可以带狗来吗？", "是否允许携带宠物", "所有房间都欢迎小动物入住。"),
        ("你们晚上几点关门？", "营业时间", "工作日九时至十八时开放。"),
        ("屏幕一直是黑的", "显示器无法点亮", "请检查电源线和视频线。"),
        ("学生买会不会太贵？", "高校优惠", "出示校园卡可享八折。"),
        ("我浑身发烫，头也疼", "发烧的处理", "注意休息，多喝水，持续不退请就医。"),
        ("我开车来，放哪里？", "停车场", "大楼地下设有车位。"),
    ],
}


@dataclass(frozen=True)
class Scale:
    # The usual similarity of a question to a title or a passage that has nothing to do with it.
    title_floor: float
    passage_floor: float
    # How far above the floor an answer lies, in a language that the encoder can read.
    title_span: float
    passage_span: float
    # From 0 to 1: how well the encoder tells answers from other texts in this kind of language.
    reliability: float
    # The standard deviation of unrelated passages around the floor, as a share of `passage_span`.
    noise: float


NO_VECTORS = Scale(0, 0, 1, 1, reliability=0, noise=0)


def kind_of_language(text: str, language: str) -> str:
    sample = [letter for letter in text[:300] if letter.isalpha()]
    foreign = sum(not letter.isascii() and "LATIN" not in unicodedata.name(letter, "") for letter in sample)
    # A text without letters is "other" too, because a model that cannot read an emoji treats it like a foreign script.
    if 3 * foreign >= len(sample):
        return "other"
    return "english" if language == "en" else "latin"


@lru_cache(4)
def measure_scales(encoder: Encoder) -> dict[str, Scale]:
    titles, passages = {}, {}
    for kind, probes in PROBES.items():
        questions = encoder.encode([question for question, _, _ in probes])
        titles[kind] = questions @ encoder.encode([title for _, title, _ in probes]).T
        passages[kind] = questions @ encoder.encode_passages([f"{title}\n{text}" for _, title, text in probes]).T
    title_span, passage_span = (max(0.01, *map(_span, found.values())) for found in (titles, passages))
    scales = {}
    for kind in PROBES:
        scatter = max(float(_unrelated(passages[kind]).std()), 1e-6)
        # Near 0 in a language that the model cannot read, and from 2 to 6 in one that it can.
        separation = _span(passages[kind]) / scatter
        scales[kind] = Scale(
            title_floor=float(_unrelated(titles[kind]).mean()),
            passage_floor=float(_unrelated(passages[kind]).mean()),
            title_span=title_span,
            passage_span=passage_span,
            reliability=float(np.clip((separation - 0.8) / 1.5, 0, 1)),
            noise=scatter / passage_span,
        )
    return scales


def _unrelated(similarities: Vectors) -> Vectors:
    return similarities[~np.eye(len(similarities), dtype=bool)]


def _span(similarities: Vectors) -> float:
    return float(similarities.diagonal().mean() - _unrelated(similarities).mean())
