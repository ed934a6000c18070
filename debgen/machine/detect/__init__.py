"""`debgen detect`: which packages some GPUs need.

detection      the way in: read the system, choose, and gather advice
dependencies   from an application to the packages that hold its GPU code
catalogue      what apt, dpkg and the installed files say of those packages
package        one such package
choice         from GPUs to packages
advice/        what else the owner of these GPUs needs to know
answer         the result, as text and as JSON
"""
