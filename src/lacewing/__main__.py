from lacewing.cli import main

main()
