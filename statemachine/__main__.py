from statemachine.cli.app import main

main()
