"""The ceiling for a Python server: a grpc.aio handler that does nothing but return fixed bytes."""

import asyncio
import sys
from pathlib import Path

import grpc


async def serve(address: str, reply: bytes) -> None:
    async def read(request: bytes, context: object) -> bytes:
        return reply

    methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        "ReadResources": grpc.unary_unary_rpc_method_handler(read)
    }
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("resource_reader", methods)])
    server.add_insecure_port(address)
    await server.start()
    print("serving", flush=True)
    await server.wait_for_termination()


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1], Path(sys.argv[2]).read_bytes()))
