from jaxslt.cli import main

main()
