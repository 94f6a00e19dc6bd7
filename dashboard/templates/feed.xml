<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <title>Kerneldrift events</title>
  <id>{{ feed_id }}</id>
  <link rel="self" href="{{ request.url }}"/>
  <link href="{{ url_for('events.page', _external=true) }}"/>
  <updated>{{ updated.strftime('%Y-%m-%dT%H:%M:%SZ') }}</updated>
  <author><name>Kerneldrift</name></author>
  {% for recorded, entry_id, found_at, revised_at in entries %}
  {% set address = url_for('event.page', event_id=recorded.id, _external=true) %}
  <entry>
    <id>{{ entry_id }}</id>
    <link href="{{ address }}"/>
    <title type="text">[{{ recorded.event.severity }}{{ ', undone' if recorded.undone_by }}] {{ recorded.event.summary | readable }}</title>
    <published>{{ found_at.strftime('%Y-%m-%dT%H:%M:%SZ') }}</published>
    <updated>{{ revised_at.strftime('%Y-%m-%dT%H:%M:%SZ') }}</updated>
    <category term="{{ recorded.event.severity }}"/>
    <summary type="text">{{ move_of(recorded.event) }}. {{ origin_of(recorded) }}.{% if recorded.claims_nfc %} The commit claims no functional change.{% endif %}{% if recorded.undone_by %} It was undone by event #{{ recorded.undone_by }}.{% endif %}{% if recorded.reverts %} It undoes event #{{ recorded.reverts }}.{% endif %}</summary>
  </entry>
  {% endfor %}
</feed>
