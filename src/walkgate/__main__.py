from walkgate.cli import main

main()
