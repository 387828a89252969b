"""What package managers need inside a sandbox: registries, their settings, and caches."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from taskgraph_git.run.secrets import secrets_in, text_of_settings
from taskgraph_git.tasks.project import Project

_REGISTRIES = (
    *("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "nodejs.org", "jsr.io"),
    *("npm.jsr.io", "pypi.org", "files.pythonhosted.org", "conda.anaconda.org"),
    *("repo.anaconda.com", "crates.io", "*.crates.io", "static.rust-lang.org"),
    *("proxy.golang.org", "sum.golang.org", "rubygems.org", "index.rubygems.org"),
    *("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "services.gradle.org"),
    *("api.nuget.org", "repo.packagist.org", "repo.hex.pm", "pub.dev", "cdn.cocoapods.org"),
    # Many packages are, or download, a release from here.
    *("github.com", "codeload.github.com", "*.githubusercontent.com"),
)
_SETTINGS_FILES = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".config/pnpm/rc", ".config/pnpm/config.yaml"),
    *(".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".condarc", ".gemrc"),
    *(".config/pypoetry/config.toml", ".config/go/env", ".bundle/config", ".tool-versions"),
    ".config/mise/config.toml",
)
_MIRROR_VARIABLE = re.compile(r".*(_REGISTRY|_INDEX|_INDEX_URL)|GOPROXY", re.IGNORECASE)
_CERTIFICATE_VARIABLE = re.compile(r".*(CERT|CERTS|CERT_FILE|CERT_DIR|CA_BUNDLE|CAINFO)")
_HOST = re.compile(r"https?://(?:[^/\s@]*@)?([a-z0-9][a-z0-9.-]*\.[a-z0-9]+(?::[0-9]+)?)", re.I)
_PNPM_STORE = re.compile(r"""storeDir"?: ["']?(/.+)/v[0-9]+["']?,?$""", re.MULTILINE)
_CACHES = {
    "XDG_CACHE_HOME": "",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-berry",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "DENO_DIR": "deno",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "POETRY_CACHE_DIR": "pypoetry",
    "PRE_COMMIT_HOME": "pre-commit",
    "CARGO_HOME": "cargo",
    "GOCACHE": "go-build",
    "GOMODCACHE": "go-mod",
    "GRADLE_USER_HOME": "gradle",
    "NUGET_PACKAGES": "nuget",
    "COMPOSER_CACHE_DIR": "composer",
}
# Browsers for tests are large, and come from hosts that are no registry.
_BROWSERS = {
    "PLAYWRIGHT_BROWSERS_PATH": (".cache/ms-playwright", "Library/Caches/ms-playwright"),
    "CYPRESS_CACHE_FOLDER": (".cache/Cypress", "Library/Caches/Cypress"),
    "PUPPETEER_CACHE_DIR": (".cache/puppeteer",),
}


def registries() -> list[str]:
    """The usual ones, and the mirrors that the user has set up."""
    texts = [value for name, value in os.environ.items() if _MIRROR_VARIABLE.fullmatch(name)]
    texts += map(text_of_settings, (*_harmless_settings(), Path("/etc/pip.conf")))
    mirrors = (host.lower() for text in texts for host in _HOST.findall(text))
    return list(dict.fromkeys((*_REGISTRIES, *mirrors)))


def readable_paths() -> Iterator[Path]:
    yield from _harmless_settings()
    yield from map(Path, _browsers().values())
    for name, value in os.environ.items():
        if _CERTIFICATE_VARIABLE.fullmatch(name) and os.path.isabs(value):
            yield Path(value)


def cache_variables(folder: Path) -> dict[str, str]:
    """The user's own caches stay out of reach: what is in them later runs unconfined."""
    own = {name: str(folder / part) for name, part in _CACHES.items()}
    return own | {"NPM_CONFIG_CACHE": own["npm_config_cache"], **_browsers()}


def pnpm_variables(project: Project, caches: Path) -> dict[str, str]:
    """pnpm refuses node_modules that came from another store, and may put one into the project.

    On Linux the user's store keeps its path, at which a command finds an empty temporary folder.
    """
    for folder in (project.root, project.checkout or project.root):
        if (folder / "pnpm-lock.yaml").exists():
            store = caches / "pnpm"
            used = _PNPM_STORE.search(text_of_settings(folder / "node_modules/.modules.yaml"))
            if used and sys.platform == "linux" and Path(used[1]).is_relative_to(Path.home()):
                store = Path(used[1])
            names = ("npm_config_store_dir", "pnpm_config_store_dir")
            return dict.fromkeys(names, str(store)) | {"PNPM_HOME": str(caches / "pnpm-home")}
    return {}


def _harmless_settings() -> Iterator[Path]:
    for path in (Path.home() / name for name in _SETTINGS_FILES):
        if (text := text_of_settings(path)) and not secrets_in(text):
            yield path


def _browsers() -> dict[str, str]:
    found: dict[str, str] = {}
    for name, usual in _BROWSERS.items():
        for path in (os.environ.get(name, ""), *(str(Path.home() / each) for each in usual)):
            if os.path.isabs(path) and os.path.isdir(path):
                found.setdefault(name, path)
    return found
