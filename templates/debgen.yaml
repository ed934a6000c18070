# How debgen splits this package; see debgen.yaml(5). After a change, run: debgen generate
format: 2
method: packs
{% if packages %}
# The packages to split, each with the first version that was split.
packages:
{% for package in packages %}
  {{ package }}: {{ version }}
{% endfor %}
{% if soname %}
soname: {{ soname }}
{% endif %}
# Each of these has a package. The code of any other group goes to -common.
{% else %}
# The packages to split by GPU group, if any. List one as "libfoo0:".
packages:
{% endif %}
groups: [{{ groups | join(", ") }}]
{% if archmap %}
archmap: {{ archmap }}
{% endif %}
