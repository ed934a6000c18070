"""`debgen detect`: which packages some GPUs need.

It judges packages by what they declare. What it says of installed files is doctor's answer.

detection      the way in: read the system, choose, and gather advice
dependencies   from an application to the packages that hold its GPU code
catalogue      what apt and dpkg say of those packages
choice         from GPUs to packages
remarks        sentences about that choice
answer         the result, as text and as JSON
"""
