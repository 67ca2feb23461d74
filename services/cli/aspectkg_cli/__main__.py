from aspectkg_cli.main import main

main()
