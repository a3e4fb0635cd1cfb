"""What the seller has on sale and what it has sold. Every protocol shares it."""

from typing import TypedDict


class Product(TypedDict):
    id: str
    name: str
    channel: str
    cpm: float


class Order(TypedDict):
    id: str
    accountId: str
    name: str
    budget: float


PRODUCTS: list[Product] = [
    {"id": "ctv-prime", "name": "Prime-time connected TV", "channel": "ctv", "cpm": 40},
    {"id": "ctv-day", "name": "Daytime connected TV", "channel": "ctv", "cpm": 30},
    {"id": "news-banner", "name": "News site banner", "channel": "display", "cpm": 8},
]
ORDERS: list[Order] = []


def find_product(product_id: str) -> Product | None:
    return next((product for product in PRODUCTS if product["id"] == product_id), None)


def lowest_cpm(product: Product) -> float:
    return round(product["cpm"] * 0.9, 2)


def place_order(account_id: str, name: str, budget: float) -> Order:
    order: Order = {"id": f"order-{len(ORDERS) + 1}", "accountId": account_id, "name": name, "budget": budget}
    ORDERS.append(order)
    return order
