"""The seller's sales desk, on the official A2A SDK. It knows a few sentences, so that it needs no model."""

import re

import inventory
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.routing import Route

PATH = "/a2a/buyer"
GET_PRODUCT = re.compile(r"Get product with ID (\S+)")
CREATE_ORDER = re.compile(r"Create an order named '(.*)' for account (\S+) with budget \$([\d,.]+)")
OFFER = re.compile(r"I offer \$([\d.]+) CPM for (\S+)")


class SalesDesk(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        if context.message and not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task, text = updater(context, event_queue), context.get_user_input()
        print("A2A:", text)

        if text == "List all available advertising products":
            await finish(task, {"products": inventory.PRODUCTS})
        elif text == "List all orders":
            await finish(task, {"orders": inventory.ORDERS})
        elif (match := GET_PRODUCT.fullmatch(text)) and (product := inventory.find_product(match[1])):
            await finish(task, product)
        elif match := CREATE_ORDER.fullmatch(text):
            await finish(task, inventory.place_order(match[2], match[1], float(match[3].replace(",", ""))))
        elif (match := OFFER.fullmatch(text)) and (product := inventory.find_product(match[2])):
            await haggle(task, product, float(match[1]))
        else:
            await task.reject(task.new_agent_message([new_text_part(f"I cannot help with this: {text}")]))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await updater(context, event_queue).cancel()


def updater(context: RequestContext, event_queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(event_queue, str(context.task_id), str(context.context_id))


async def finish(task: TaskUpdater, data: object) -> None:
    await task.add_artifact([new_data_part(data)])
    await task.complete()


async def haggle(task: TaskUpdater, product: inventory.Product, offer: float) -> None:
    """Takes the offer, or makes a counter-offer and keeps the task open for the next one."""
    lowest = inventory.lowest_cpm(product)
    if offer >= lowest:
        await finish(task, {"productId": product["id"], "cpm": offer})
    else:
        counter = [new_text_part(f"The best I can do is ${lowest:.2f} CPM."), new_data_part({"cpm": lowest})]
        await task.requires_input(task.new_agent_message(counter))


def routes(origin: str) -> list[Route]:
    card = AgentCard(
        name="Sales desk",
        description="Sells advertising space.",
        version="1.0.0",
        supported_interfaces=[
            AgentInterface(url=f"{origin}{PATH}/jsonrpc", protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain", "application/json"],
        skills=[AgentSkill(id="sell", name="Sell", description="Lists, prices and books products.", tags=["ads"])],
    )
    handler = DefaultRequestHandler(SalesDesk(), InMemoryTaskStore(), card)
    return [
        *create_agent_card_routes(card, card_url=f"{PATH}/.well-known/agent-card.json"),
        *create_jsonrpc_routes(handler, f"{PATH}/jsonrpc"),
    ]
