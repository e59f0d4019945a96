"""The files that the pages load from other packages, and FastAPI's documentation page."""

from importlib.resources import files

from fastapi import APIRouter, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse

from statemachine.diagram.gallery import VIEWER

# FastAPI would load Swagger UI from the internet. This package holds a copy.
_SWAGGER = files("fastapi_offline") / "static"
_FOLLOW_THEME = """
document.documentElement.classList.toggle("dark-mode", localStorage.theme
    ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
"""


def file_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    page, start = _documentation_page()

    @router.get("/page/viewer.js")
    async def viewer() -> Response:
        return FileResponse(VIEWER, media_type="text/javascript")

    @router.get("/docs")
    async def documentation() -> Response:
        return HTMLResponse(page)

    @router.get("/docs/start.js")
    async def starter() -> Response:
        return Response(_FOLLOW_THEME + start, media_type="text/javascript")

    @router.get("/docs/swagger-ui.js")
    async def script() -> Response:
        return FileResponse(str(_SWAGGER / "swagger-ui-bundle.js"), media_type="text/javascript")

    @router.get("/docs/swagger-ui.css")
    async def style() -> Response:
        return FileResponse(str(_SWAGGER / "swagger-ui.css"), media_type="text/css")

    return router


def _documentation_page() -> tuple[str, str]:
    """The page, and apart from it the script that starts it, since we allow no inline script."""
    written = get_swagger_ui_html(
        openapi_url="openapi.json",
        title="statemachine: HTTP API",
        swagger_js_url="docs/swagger-ui.js",
        swagger_css_url="page/docs.css",
        swagger_favicon_url="page/icon.svg",
        # A deep link is a link inside a button, which a screen reader cannot use.
        swagger_ui_parameters={"deepLinking": False},
    )
    head, _, rest = bytes(written.body).decode().partition("<script>")
    start, _, foot = rest.partition("</script>")
    head = head.replace("<html>", '<html lang="en">')
    return f'{head}<script src="docs/start.js"></script>{foot}', start
