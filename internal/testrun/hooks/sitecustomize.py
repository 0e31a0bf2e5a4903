"""Python loads this as it starts. If the program turns out to be pytest, it
gets a plugin that prints nothing and reports each test. See doc.go."""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))


class PytestFinder(object):
    """Finds no module, but sees pytest being imported."""

    def find_spec(self, name, path=None, target=None):
        config = sys.modules.get("_pytest.config")
        if name.startswith("_pytest.") and hasattr(config, "default_plugins") and "_muster" not in sys.modules:
            plugin = sys.modules["_muster"] = type(sys)("_muster")
            plugin.__file__ = os.path.join(HERE, "pytest_plugin.py")
            with open(plugin.__file__) as source:
                exec(compile(source.read(), plugin.__file__, "exec"), plugin.__dict__)
            config.default_plugins = tuple(config.default_plugins) + ("_muster",)


def give_way():
    """Loads the sitecustomize that this one hides."""
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    this = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if sys.version_info[0] >= 3:
    sys.meta_path.insert(0, PytestFinder())
    give_way()
