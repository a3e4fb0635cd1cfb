"""The parts of `scripts/try-openapi`. They share no code with the gateway, and make values without its schemas.

`description` reads the operations, with `documents`, `swagger` and `schemas`. `calls` plans what to send, with
`values`. `trial` sends it, as `arguments` says. `validator` and `decoder` judge what arrived. `command` reports.
"""
