"""The part of OpenDirect 2.1 that the seller serves: products and orders."""

import inventory
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route


async def list_products(request: Request) -> JSONResponse:
    print("REST: list_products")
    return JSONResponse({"products": inventory.PRODUCTS})


async def get_product(request: Request) -> JSONResponse:
    product_id = request.path_params["id"]
    print("REST: get_product", product_id)
    if product := inventory.find_product(product_id):
        return JSONResponse(product)
    return JSONResponse({"detail": f"There is no product {product_id}."}, 404)


async def list_orders(request: Request) -> JSONResponse:
    print("REST: list_orders")
    account_id = request.path_params["account"]
    return JSONResponse({"orders": [order for order in inventory.ORDERS if order["accountId"] == account_id]})


async def create_order(request: Request) -> JSONResponse:
    body = await request.json()
    if not {"name", "budget"} <= body.keys():
        return JSONResponse({"detail": "An order needs a name and a budget."}, 422)
    print("REST: create_order", body["name"])
    return JSONResponse(inventory.place_order(request.path_params["account"], body["name"], body["budget"]), 201)


api = Mount(
    "/api/v2.1",
    routes=[
        Route("/products", list_products),
        Route("/products/{id}", get_product),
        Route("/accounts/{account}/orders", list_orders),
        Route("/accounts/{account}/orders", create_order, methods=["POST"]),
    ],
)
