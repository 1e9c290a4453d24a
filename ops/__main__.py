from ops.commands.main import main

main()
