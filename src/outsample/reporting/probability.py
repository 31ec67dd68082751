SECTIONS: tuple = ()
