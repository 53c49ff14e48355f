"""Migrates Django's own applications, uses the admin site, and inspects the result."""

import io
import os

import django
from django.conf import settings

APPS = ["admin", "auth", "contenttypes", "sessions", "messages"]
MIDDLEWARE = ["sessions.middleware.Session", "auth.middleware.Authentication", "messages.middleware.Message"]
PROCESSORS = [
    "contrib.auth.context_processors.auth",
    "contrib.messages.context_processors.messages",
    "template.context_processors.request",
]

urlpatterns = []


def main():
    login = {key: os.environ[f"DB_{key}"] for key in ("PORT", "USER", "PASSWORD", "NAME")}
    settings.configure(
        DATABASES={"default": {"ENGINE": "django.db.backends.mysql", "HOST": "127.0.0.1", **login}},
        INSTALLED_APPS=[f"django.contrib.{name}" for name in APPS],
        MIDDLEWARE=[f"django.contrib.{name}Middleware" for name in MIDDLEWARE],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {"context_processors": [f"django.{name}" for name in PROCESSORS]},
            }
        ],
        ROOT_URLCONF=__name__,
        SECRET_KEY="for this test",
        ALLOWED_HOSTS=["testserver"],
        STATIC_URL="/static/",
        USE_TZ=True,
    )
    django.setup()
    from django.contrib import admin
    from django.contrib.auth.models import Group, Permission, User
    from django.core.management import call_command
    from django.db import connection
    from django.db.models import Index
    from django.db.models.functions import Lower
    from django.test import Client
    from django.urls import path

    urlpatterns.append(path("admin/", admin.site.urls))
    call_command("migrate", verbosity=0)
    browser = Client()
    browser.force_login(User.objects.create_superuser("admin"))
    permissions = list(Permission.objects.values_list("id", flat=True)[:3])
    for name in "editors", "doomed":
        assert browser.post("/admin/auth/group/add/", {"name": name, "permissions": permissions}).status_code == 302
    assert b"already exists" in browser.post("/admin/auth/group/add/", {"name": "editors"}).content
    assert (
        browser.post(f"/admin/auth/group/{Group.objects.get(name='doomed').id}/delete/", {"post": "yes"}).status_code
        == 302
    )
    assert b"editors" in browser.get("/admin/auth/group/?q=edit").content
    assert Group.objects.get().permissions.count() == 3

    with connection.schema_editor() as editor:
        editor.add_index(Group, Index(Lower("name"), name="by_lower_name"))
    assert "by_lower_name" in Group.objects.annotate(lower=Lower("name")).filter(lower="editors").explain()

    models = io.StringIO()
    call_command("inspectdb", stdout=models)
    assert "group = models.ForeignKey(AuthGroup" in models.getvalue()
    assert "unique_together = (('group', 'permission'),)" in models.getvalue()
    assert "Unable to inspect" not in models.getvalue()


if __name__ == "__main__":
    main()
