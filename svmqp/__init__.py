"""svmqp"""
