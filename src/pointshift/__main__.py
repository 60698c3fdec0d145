from pointshift.cli import main

main()
