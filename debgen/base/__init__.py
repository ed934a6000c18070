"""What every other package uses, and that knows nothing of GPUs.

errors      the one exception for bad input
atomic      results that appear whole or not at all, and locks
programs    running other programs
names       the names that a split gives to packages and paths
deb822      control data as dpkg and apt write it
relations   package relations as values
yamlfile    strict YAML, with the line of every value
textfile    text as editors save it
wording     sizes, counts and tables for people
resources   where the map, the templates and the loader's sources are
"""
