"""Buys advertising from one seller, over whichever protocol suits each step."""

from sandgate import Failure, Json, a2a, task, tool, tools

OPENING_SHARE = 0.8


@tool
def book(account: str, name: str, channel: str, impressions: int, max_cpm: float) -> Json:
    """Books the cheapest product on a channel, at the best price that the seller will give.

    Args:
        account: The buyer's account with the seller.
        name: A name for the order.
        channel: Such as ctv or display.
        impressions: How many to buy.
        max_cpm: The most to pay for a thousand impressions, in dollars.
    """
    product = cheapest_product(channel)
    task.progress(f"Haggling over {product['name']}, listed at ${product['cpm']:.2f} CPM")
    cpm = haggle(product, max_cpm)

    # The budget is not checked here: the gateway's policy does that, for every caller of the tool.
    order = {"accountId": account, "name": name, "budget": round(cpm * impressions / 1000, 2)}
    booked = tools.call("seller__create_order", order, protocol="rest").data
    return {"order": booked["id"], "product": product["id"], "cpm": cpm, "budget": booked["budget"]}


def cheapest_product(channel: str) -> Json:
    products = tools.call("seller__list_products", protocol="mcp").data["products"]
    on_channel = [product for product in products if product["channel"] == channel]
    if not on_channel:
        raise Failure(f"The seller has nothing on the channel {channel}.", "not-found")
    return min(on_channel, key=lambda product: product["cpm"])


def haggle(product: Json, max_cpm: float) -> float:
    """Opens low, and takes a counter-offer that is within the limit."""
    reply = a2a.send("seller", offer(product, min(product["cpm"] * OPENING_SHARE, max_cpm)))
    if reply.state == "input-required" and reply.task_id:
        asked = reply.content.data["cpm"]
        if asked > max_cpm:
            a2a.cancel_task("seller", reply.task_id)
            raise Failure(f"The seller wants ${asked:.2f} CPM, and the limit is ${max_cpm:.2f}.")
        reply = a2a.send("seller", offer(product, asked), task_id=reply.task_id)
    if reply.state != "completed":
        raise Failure(f"The seller made no deal: {reply.content.text}")
    return float(reply.content.data["cpm"])


def offer(product: Json, cpm: float) -> str:
    return f"I offer ${cpm:.2f} CPM for {product['id']}"
